/*
 * This file parses a signers file, and decides whether it trusts a key now. The `verify` service
 * calls it, without privilege.
 */
#include "enforcer/services/verify/signers.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/verify/signature.h"

#define BLANKS " \t\r"

struct signer {
    time_t now;
    bool has_key;          /* this line names the key in question */
    const char *objection; /* why an option rules the line out, or NULL */
};

static struct cursor next_word(struct cursor *line)
{
    struct cursor word = {.next = line->next};
    while (word.left == 0 && line->left > 0)
        word = cursor_until(line, BLANKS, true);
    return word;
}

/* The caller's TZ survives sudo, and must not lengthen a key's life: the zone is the system's. */
static time_t from_system_zone(struct tm *fields)
{
    char *nothing[] = {NULL};
    char **const own = environ;
    environ = nothing;
    const time_t moment = mktime(fields);
    environ = own;
    return moment;
}

/* YYYYMMDD, YYYYMMDDHHMM or YYYYMMDDHHMMSS, and then `Z` for UTC. */
static bool read_time(const char *text, time_t *moment)
{
    const size_t digits = strspn(text, "0123456789");
    const bool utc = strcasecmp(text + digits, "Z") == 0;
    if ((digits != 8 && digits != 12 && digits != 14) || (!utc && text[digits] != '\0'))
        return false;
    char all[] = "00000000000000";
    memcpy(all, text, digits);
    FREEING char *const spaced = format_text("%.4s %.2s %.2s %.2s %.2s %.2s", all, all + 4, all + 6,
                                             all + 8, all + 10, all + 12);
    struct tm fields = {.tm_isdst = -1};
    const char *end = strptime(spaced, "%Y %m %d %H %M %S", &fields);
    if (end == NULL || *end != '\0')
        return false;
    const int day = fields.tm_mday;
    *moment = utc ? timegm(&fields) : from_system_zone(&fields);
    return fields.tm_mday == day;
}

/* Each of these takes an option's value, and returns whether it is well formed. */
static bool take_namespaces(struct signer *signer, char *list)
{
    bool listed = false;
    bool excluded = false;
    for (const char *pattern; (pattern = strsep(&list, ",")) != NULL;) {
        const bool negated = *pattern == '!';
        /* OpenSSH has only `*` and `?`, so a pattern with a bracket cannot match. */
        if (strchr(pattern, '[') == NULL &&
            fnmatch(pattern + negated, SIGNATURE_NAMESPACE, FNM_NOESCAPE) == 0)
            *(negated ? &excluded : &listed) = true;
    }
    if (!listed || excluded)
        signer->objection = "the key's `namespaces` do not include " SIGNATURE_NAMESPACE;
    return true;
}

static bool take_start(struct signer *signer, char *value)
{
    time_t start = 0;
    const bool sound = read_time(value, &start);
    if (signer->now < start)
        signer->objection = "the key is not valid yet";
    return sound;
}

static bool take_end(struct signer *signer, char *value)
{
    time_t end = 0;
    const bool sound = read_time(value, &end);
    if (signer->now > end)
        signer->objection = "the key has expired";
    return sound;
}

static bool take_option(struct signer *signer, struct cursor option)
{
    static const struct {
        const char *start;
        bool (*take)(struct signer *signer, char *value);
    } known[] = {
        {"namespaces=\"", take_namespaces},
        {"valid-after=\"", take_start},
        {"valid-before=\"", take_end},
    };
    FREEING char *const text = format_text("%.*s", (int)option.left, (const char *)option.next);
    if (strcasecmp(text, "cert-authority") == 0) {
        signer->objection = "the key is a `cert-authority`, which is not supported";
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strncasecmp(text, known[i].start, strlen(known[i].start)) != 0)
            continue;
        char *rest = text + strlen(known[i].start);
        char *value = strsep(&rest, "\"");
        return rest != NULL && *rest == '\0' && known[i].take(signer, value);
    }
    return false;
}

static bool is_key_type(struct cursor word)
{
    return cursor_skip(&word, "ssh-") || cursor_skip(&word, "ecdsa-") || cursor_skip(&word, "sk-");
}

/* Returns NULL, or how the line is malformed. Keys of other types are passed over. */
static const char *read_line(struct cursor line, const uint8_t key[KEY_SIZE], struct signer *signer)
{
    static const char form[] = "expected `NAME [OPTIONS] " KEY_TYPE " KEY`";
    if (memchr(line.next, '\0', line.left) != NULL)
        return "it is not text";
    struct cursor principals = next_word(&line);
    if (principals.left == 0 || cursor_skip(&principals, "#"))
        return NULL;

    struct cursor type = next_word(&line);
    struct cursor options = {.next = type.next};
    if (!is_key_type(type)) {
        options = type;
        type = next_word(&line);
    }
    const struct cursor encoded = next_word(&line);
    if (!is_key_type(type) || encoded.left == 0)
        return form;
    while (options.left > 0)
        if (!take_option(signer, cursor_until(&options, ",", true)))
            return "an option is unknown or malformed; there are namespaces=\"LIST\", "
                   "valid-after=\"YYYYMMDD\" and valid-before=\"YYYYMMDD\"";
    if (!cursor_is(type, KEY_TYPE))
        return NULL;

    uint8_t room[2 * KEY_SIZE];
    uint8_t listed[KEY_SIZE];
    if (!ssh_read_ed25519(ssh_decode_base64(encoded, room, sizeof(room)), listed, KEY_SIZE))
        return "the key is damaged";
    signer->has_key = memcmp(listed, key, KEY_SIZE) == 0;
    return NULL;
}

struct key_trust signers_check(struct cursor file, const uint8_t key[KEY_SIZE], time_t now)
{
    struct key_trust trust = {"the key that signed is not listed", 0};
    (void)cursor_skip(&file, "\xef\xbb\xbf");
    for (size_t number = 1; file.left > 0; number++) {
        struct signer signer = {.now = now};
        const char *fault = read_line(cursor_until(&file, "\n", false), key, &signer);
        if (fault != NULL)
            return (struct key_trust){fault, number};
        if (signer.has_key && trust.fault != NULL)
            trust = (struct key_trust){signer.objection, number};
    }
    return trust;
}
