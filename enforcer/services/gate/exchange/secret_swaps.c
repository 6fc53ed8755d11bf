/*
 * This file replaces stand-ins with secrets in requests, and conceals secrets in responses. It runs
 * in the gate, which has no privilege.
 */
#include "enforcer/services/gate/exchange/secret_swaps.h"

#include <ctype.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "enforcer/lib/match/http_rules.h"

enum {
    /* Each Authorization header can add one, and every response header is searched for all. */
    CREDENTIALS_MAX = 4,
    ESCAPE_SIZE = 3
};

static char *copy_of(struct span span)
{
    return format_text("%.*s", (int)span.size, span.text);
}

struct swaps swaps_for_site(const struct gate *gate, const struct site *site)
{
    const struct policy *policy = &gate->bundle.policy;
    struct swaps swaps = {0};
    FOR_EACH(rule, policy->secrets) {
        if (!secret_rule_covers(policy, rule, site->name, site->port))
            continue;
        FOR_EACH(secret, gate->secrets)
            if (strcmp(secret->variable, policy_text(policy, rule->variable)) == 0)
                *PUSH(swaps.list) = (struct swap){copy_of(span_of(secret->value)),
                                                  copy_of(span_of(secret->stand_in))};
    }
    swaps.secret_count = swaps.list.count;
    return swaps;
}

void swaps_forget_request(struct swaps *swaps)
{
    while (swaps->list.count > swaps->secret_count) {
        const struct swap *swap = &swaps->list.items[--swaps->list.count];
        free(swap->real);
        free(swap->shown);
    }
    swaps->used = false;
}

void swaps_free(struct swaps *swaps)
{
    swaps->secret_count = 0;
    swaps_forget_request(swaps);
    free(swaps->list.items);
}

static bool put(struct buffer *out, struct span span)
{
    return buffer_append(out, span.text, span.size);
}

/* The secret whose stand-in comes first in `text`, and in `before` how far in; or NULL. */
static const struct swap *find_stand_in(const struct swaps *swaps, struct span text, size_t *before)
{
    for (*before = 0; *before < text.size; ++*before) {
        for (size_t i = 0; i < swaps->secret_count; i++) {
            const char *shown = swaps->list.items[i].shown;
            const struct span rest = span_after(text, *before);
            if (rest.text[0] == shown[0] && rest.size >= strlen(shown) &&
                memcmp(rest.text, shown, strlen(shown)) == 0)
                return &swaps->list.items[i];
        }
    }
    return NULL;
}

static bool holds_stand_in(const struct swaps *swaps, struct span text)
{
    size_t before = 0;
    return find_stand_in(swaps, text, &before) != NULL;
}

static bool put_revealed(struct swaps *swaps, struct span text, struct buffer *out)
{
    size_t before = 0;
    for (const struct swap *swap; (swap = find_stand_in(swaps, text, &before)) != NULL;) {
        swaps->used = true;
        swaps->is_overused = out->size > 2 * REQUEST_HEAD_MAX;
        if (swaps->is_overused || !put(out, (struct span){text.text, before}) ||
            !put(out, span_of(swap->real)))
            return false;
        text = span_after(text, before + strlen(swap->shown));
    }
    return put(out, text);
}

static bool put_credentials(struct swaps *swaps, struct span plain, struct span encoded,
                            struct buffer *out)
{
    struct buffer real = {0};
    swaps->is_overused = swaps->list.count >= swaps->secret_count + CREDENTIALS_MAX;
    const bool fits = !swaps->is_overused && put_revealed(swaps, plain, &real);
    const size_t room = sodium_base64_ENCODED_LEN(real.size, sodium_base64_VARIANT_ORIGINAL);
    if (fits)
        *PUSH(swaps->list) =
            (struct swap){sodium_bin2base64(allocate(room), room, real.bytes, real.size,
                                            sodium_base64_VARIANT_ORIGINAL),
                          copy_of(encoded)};
    buffer_free(&real);
    return fits && put(out, span_of(swaps->list.items[swaps->list.count - 1].real));
}

static bool put_basic(struct swaps *swaps, struct span encoded, struct buffer *out)
{
    FREEING char *const bytes = allocate(encoded.size + 1);
    struct span plain = {bytes, 0};
    if (sodium_base642bin((uint8_t *)bytes, encoded.size, encoded.text, encoded.size, NULL,
                          &plain.size, NULL, sodium_base64_VARIANT_ORIGINAL) == 0 &&
        holds_stand_in(swaps, plain))
        return put_credentials(swaps, plain, encoded, out);
    return put_revealed(swaps, encoded, out);
}

bool swaps_reveal(struct swaps *swaps, const struct header *header, struct buffer *out)
{
    static const char scheme[] = "basic ";
    const struct span value = header->value;
    if (swaps->secret_count == 0)
        return put(out, header->line);
    const bool is_basic = header_is(header, "authorization") && value.size > strlen(scheme) &&
                          span_is((struct span){value.text, strlen(scheme)}, scheme);
    const struct span rest = is_basic ? span_trim(span_after(value, strlen(scheme))) : value;
    return put(out, header->name) && put(out, span_of(is_basic ? ": Basic " : ": ")) &&
           (is_basic ? put_basic : put_revealed)(swaps, rest, out) && put(out, span_of("\r\n"));
}

static bool is_escape_of(struct span text, char byte)
{
    static const char digits[] = "0123456789abcdef";
    return text.size >= ESCAPE_SIZE && text.text[0] == '%' &&
           tolower((unsigned char)text.text[1]) == digits[(uint8_t)byte / 16] &&
           tolower((unsigned char)text.text[2]) == digits[(uint8_t)byte % 16];
}

/* How many bytes at the start of `text` spell `real`, as it is or as a URL would; or 0. */
static size_t spelling_size(struct span text, const char *real)
{
    if (text.text[0] != real[0] && text.text[0] != '%')
        return 0;
    if (text.size >= strlen(real) && memcmp(text.text, real, strlen(real)) == 0)
        return strlen(real);
    size_t size = 0;
    for (; *real != '\0'; real++) {
        if (is_escape_of(span_after(text, size), *real))
            size += ESCAPE_SIZE;
        else if (size < text.size && text.text[size] == *real)
            size++;
        else
            return 0;
    }
    return size;
}

/* The longest, since one secret may be the start of another. */
static const struct swap *find_real(const struct swaps *swaps, struct span text, size_t *size)
{
    const struct swap *found = NULL;
    *size = 0;
    FOR_EACH(swap, swaps->list) {
        const size_t spelt = spelling_size(text, swap->real);
        found = spelt > *size ? swap : found;
        *size = MAX(*size, spelt);
    }
    return found;
}

bool swaps_conceal(const struct swaps *swaps, struct span text, struct buffer *out)
{
    for (size_t at = 0; at < text.size && swaps->list.count > 0;) {
        size_t size = 0;
        const struct swap *swap = find_real(swaps, span_after(text, at), &size);
        if (swap == NULL) {
            at++;
            continue;
        }
        if (!put(out, (struct span){text.text, at}) || !put(out, span_of(swap->shown)))
            return false;
        text = span_after(text, at + size);
        at = 0;
    }
    return put(out, text);
}

/* Masks each copy of `real` that starts within the first `ready` of `size` bytes. */
static void mask_all(const char *real, uint8_t *bytes, size_t ready, size_t size)
{
    const size_t length = strlen(real);
    const uint8_t *end = bytes + MIN(size, ready + length - 1);
    for (uint8_t *at = bytes; (at = memmem(at, (size_t)(end - at), real, length)) != NULL;
         at += length)
        memset(at, '*', length);
}

/* The length of the longest secret to mask that is shorter than `bound`; or 0. */
static size_t longest_below(const struct swaps *swaps, size_t bound)
{
    size_t longest = 0;
    FOR_EACH(swap, swaps->list) {
        const size_t length = strlen(swap->real);
        if (length >= MASKED_MIN && length < bound)
            longest = MAX(longest, length);
    }
    return longest;
}

/*
 * One secret may hold another, and would not be found once that part is masked. So the longest go
 * first, and a copy that starts among the kept bytes waits until they are offered again.
 */
size_t swaps_mask(const struct swaps *swaps, uint8_t *bytes, size_t size, bool is_end)
{
    const size_t longest = longest_below(swaps, SIZE_MAX);
    /* No secret has a control character. */
    size_t kept = 0;
    while (!is_end && kept + 1 < longest && kept < size && bytes[size - kept - 1] >= ' ')
        kept++;
    const size_t ready = size - kept;
    for (size_t length = longest; ready > 0 && length > 0; length = longest_below(swaps, length))
        FOR_EACH(swap, swaps->list)
            if (strlen(swap->real) == length)
                mask_all(swap->real, bytes, ready, size);
    return ready;
}
