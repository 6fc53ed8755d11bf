/*
 * This file reads revocation lists, and compares a bundle's date with the clock. A list has one
 * checksum a line, and perhaps a comment after it. Nothing else is passed over, since a line that
 * was meant to withdraw a bundle must never be taken for one that says nothing.
 */
#include "enforcer/lib/trust/withdrawal.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium/crypto_hash_sha256.h>
#include <sodium/utils.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/trust/signers.h"

enum {
    LIST_MAX_SIZE = 16 << 20,
    CHECKSUM_DIGITS = 2 * BUNDLE_HASH_SIZE
};

/* A list may have either. They look alike, and people reach for `sha256sum` first. */
struct checksums {
    uint8_t in_header[BUNDLE_HASH_SIZE];
    uint8_t of_file[BUNDLE_HASH_SIZE];
};
_Static_assert(crypto_hash_sha256_BYTES == BUNDLE_HASH_SIZE, "both have the same length");

char *withdrawal_date(const struct bundle *bundle)
{
    struct tm fields = {0};
    if (bundle->expiry.count == 0)
        return NULL;
    /* The reader has seen to it that the year has four digits. */
    (void)gmtime_r(&(time_t){(time_t)bundle->expiry.items[0]}, &fields);
    return format_text("%04d-%02d-%02dT%02d:%02d:%02dZ", fields.tm_year + 1900, fields.tm_mon + 1,
                       fields.tm_mday, fields.tm_hour, fields.tm_min, fields.tm_sec);
}

struct trust_verdict withdrawal_check_date(const struct bundle *bundle, const char *name)
{
    if (bundle->expiry.count == 0 || (uint64_t)time(NULL) < bundle->expiry.items[0])
        return (struct trust_verdict){TRUST_GRANTED, NULL};
    FREEING char *const date = withdrawal_date(bundle);
    return (struct trust_verdict){
        TRUST_REFUSED,
        format_text("the bundle %s expired at %s; get a current one, or compile it again with a "
                    "later --expires",
                    name, date)};
}

/* A carriage return alone ends a line too, or a comment would swallow the lines after it. */
static struct cursor next_line(struct cursor *list)
{
    const struct cursor line = cursor_until(list, "\r\n", false);
    if (list->left > 0 && line.next[line.left] == '\r')
        (void)cursor_skip(list, "\n");
    return line;
}

static void skip_blanks(struct cursor *line)
{
    while (cursor_skip(line, " ") || cursor_skip(line, "\t"))
        continue;
}

/* It may stand in quotes, as JSON tools print it. */
static bool take_checksum(struct cursor *line, uint8_t checksum[BUNDLE_HASH_SIZE])
{
    const bool quoted = cursor_skip(line, "\"");
    const struct cursor digits = cursor_take(line, CHECKSUM_DIGITS);
    return !digits.failed && (!quoted || cursor_skip(line, "\"")) &&
           sodium_hex2bin(checksum, BUNDLE_HASH_SIZE, (const char *)digits.next, digits.left, NULL,
                          NULL, NULL) == 0;
}

/* Returns whether the line is well formed, and leaves only its comment in it. */
static bool read_line(struct cursor *line, const struct checksums *own, bool *is_listed)
{
    uint8_t checksum[BUNDLE_HASH_SIZE];
    (void)cursor_skip(line, BYTE_ORDER_MARK); /* on any line, since lists are joined with `cat` */
    skip_blanks(line);
    if (line->left > 0 && *line->next != '#') {
        if (!take_checksum(line, checksum))
            return false;
        *is_listed = memcmp(checksum, own->in_header, BUNDLE_HASH_SIZE) == 0 ||
                     memcmp(checksum, own->of_file, BUNDLE_HASH_SIZE) == 0;
        skip_blanks(line);
    }
    if (line->left > 0 && !cursor_skip(line, "#"))
        return false;
    skip_blanks(line);
    return true;
}

static struct trust_verdict unusable(const char *list_path, const char *cause)
{
    return (struct trust_verdict){
        TRUST_UNDECIDED, format_text("cannot use the revocation list %s: %s", list_path, cause)};
}

struct trust_verdict withdrawal_check_list(struct cursor bytes, const char *name,
                                           const char *list_path, struct cursor list)
{
    if (memchr(list.next, '\0', list.left) != NULL)
        return unusable(list_path, "it is not text; save it as UTF-8");
    struct checksums own;
    memcpy(own.in_header, bytes.next + offsetof(struct bundle_header, checksum), BUNDLE_HASH_SIZE);
    crypto_hash_sha256(own.of_file, bytes.next, bytes.left);
    struct trust_verdict verdict = {TRUST_GRANTED, NULL};
    for (size_t number = 1; list.left > 0; number++) {
        struct cursor line = next_line(&list);
        bool is_listed = false;
        if (!read_line(&line, &own, &is_listed)) {
            FREEING char *const place = format_text("%s:%zu", list_path, number);
            free(verdict.text);
            return unusable(place, "expected the 64 hexadecimal digits that `ambit show BUNDLE "
                                   "--json` gives as `checksum`, and at most a # comment");
        }
        if (is_listed && verdict.text == NULL)
            verdict = (struct trust_verdict){
                TRUST_REFUSED,
                format_text("the bundle %s is revoked by %s:%zu%s%.*s", name, list_path, number,
                            line.left > 0 ? ": " : "", (int)line.left, (const char *)line.next)};
    }
    return verdict;
}

struct trust_verdict withdrawal_check_file(struct cursor bytes, const char *name,
                                           const char *list_path)
{
    CLOSING const int file = open(list_path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return unusable(list_path, strerror(errno));
    /* A pipe from a download that failed would look like an empty list. */
    if (!S_ISREG(status.st_mode))
        return unusable(list_path, "it is not a regular file");
    size_t size = 0;
    FREEING char *const text = read_all(file, LIST_MAX_SIZE, &size);
    if (text == NULL)
        return unusable(list_path, errno == EFBIG ? "it is larger than 16 MiB" : strerror(errno));
    return withdrawal_check_list(bytes, name, list_path,
                                 (struct cursor){.next = (const uint8_t *)text, .left = size});
}
