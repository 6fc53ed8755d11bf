/*
 * This file parses a signers file, and decides whether it trusts an Ed25519 key now. Where it is in
 * doubt it refuses, since `ssh-keygen` is then asked: see trust.c.
 */
#include "enforcer/lib/trust/signers.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/trust/trust.h"

#define BLANKS " \t"

enum {
    MOST_NAMES = 64 /* of one line; `ssh-keygen` tries the rest */
};

struct signer {
    time_t now;
    struct cursor names;
    unsigned options;      /* a bit for each that the line has had */
    bool is_excluded;      /* by its `namespaces` */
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
    return fields.tm_mday == day && *moment > 0;
}

/* Whether a pattern of the list matches `text`, and no negated one does. */
static bool admits(const char *list, const char *text)
{
    /* OpenSSH has only `*` and `?`, so a bracket or a backslash stands for itself. */
    FREEING char *const escaped = allocate(2 * strlen(list) + 1);
    char *rest = escaped;
    for (; *list != '\0'; list++) {
        if (*list == '[' || *list == '\\')
            *rest++ = '\\';
        *rest++ = *list;
    }
    *rest = '\0';
    rest = escaped;
    bool listed = false;
    bool excluded = false;
    for (const char *pattern; (pattern = strsep(&rest, ",")) != NULL;) {
        const bool negated = *pattern == '!';
        if (fnmatch(pattern + negated, text, 0) == 0)
            *(negated ? &excluded : &listed) = true;
    }
    return listed && !excluded;
}

/* The first of a line's names that the line does not also exclude, for `free`; or NULL. */
static char *first_name(struct cursor names)
{
    if (cursor_skip(&names, "\"") && names.left > 0 && names.next[names.left - 1] == '"')
        names.left--;
    if (names.left == 0 || memchr(names.next, '"', names.left) != NULL)
        return NULL;
    FREEING char *const list = format_text("%.*s", (int)names.left, (const char *)names.next);
    for (size_t tried = 0; names.left > 0 && tried < MOST_NAMES; tried++) {
        const struct cursor next = cursor_until(&names, ",", false);
        char *name = format_text("%.*s", (int)next.left, (const char *)next.next);
        if (*name != '\0' && *name != '!' && admits(list, name))
            return name;
        free(name);
    }
    return NULL;
}

/* Each of these takes an option's value, and returns whether it is well formed. */
static bool take_namespaces(struct signer *signer, char *list)
{
    signer->is_excluded = !admits(list, SIGNATURE_NAMESPACE);
    if (signer->is_excluded)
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
        signer->objection =
            "the key is a `cert-authority`, which trusts only the certificates it signs";
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strncasecmp(text, known[i].start, strlen(known[i].start)) != 0)
            continue;
        char *rest = text + strlen(known[i].start);
        char *value = strsep(&rest, "\"");
        const bool is_repeated = signer->options & 1U << i;
        signer->options |= 1U << i;
        return rest != NULL && *rest == '\0' && !is_repeated && strchr(value, '\\') == NULL &&
               known[i].take(signer, value);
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
        return "it is not text; save it as UTF-8";
    while (line.left > 0 && line.next[line.left - 1] == '\r')
        line.left--;
    if (memchr(line.next, '\r', line.left) != NULL)
        return "it has a carriage return within it; end each line with a line feed";
    signer->names = next_word(&line);
    if (signer->names.left == 0 || *signer->names.next == '#')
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
    if (options.left > 0 && options.next[options.left - 1] == ',')
        return form;
    while (options.left > 0)
        if (!take_option(signer, cursor_until(&options, ",", true)))
            return "an option is unknown, malformed or repeated; there are namespaces=\"LIST\", "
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
    struct key_trust trust = {.fault = "the key that signed is not listed"};
    (void)cursor_skip(&file, BYTE_ORDER_MARK);
    for (size_t number = 1; file.left > 0; number++) {
        struct signer signer = {.now = now};
        const char *fault = read_line(cursor_until(&file, "\n", false), key, &signer);
        if (fault != NULL && trust.line == 0)
            trust = (struct key_trust){.fault = fault, .line = number};
        if (fault != NULL || !signer.has_key)
            continue;
        char *name = signer.objection == NULL ? first_name(signer.names) : NULL;
        if (name != NULL)
            return (struct key_trust){.signer = name};
        trust.fault = signer.objection != NULL ? signer.objection : "the line admits no name";
        trust.line = number;
    }
    return trust;
}

size_t signers_copy_usable(struct cursor file, uint8_t *copy)
{
    static const uint8_t no_key[KEY_SIZE];
    uint8_t *end = copy;
    while (file.left > 0) {
        const uint8_t *start = file.next;
        struct signer signer = {0};
        (void)read_line(cursor_until(&file, "\n", false), no_key, &signer);
        FREEING char *const name = first_name(signer.names);
        if (!signer.is_excluded && (name != NULL || signer.names.left == 0))
            end = mempcpy(end, start, (size_t)(file.next - start));
    }
    return (size_t)(end - copy);
}
