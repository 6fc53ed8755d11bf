#include "enforcer/services/verify/cursor.h"

#include <sodium/utils.h>
#include <string.h>

struct slice slice_take(struct slice *from, size_t size)
{
    const struct slice taken = {from->next, size < from->left ? size : from->left};
    from->next += taken.left;
    from->left -= taken.left;
    return taken;
}

bool slice_skip(struct slice *from, const char *text)
{
    struct slice rest = *from;
    if (!slice_is(slice_take(&rest, strlen(text)), text))
        return false;
    *from = rest;
    return true;
}

struct slice slice_until(struct slice *from, const char *ends, bool quotes)
{
    size_t length = 0;
    for (bool quoted = false; length < from->left; length++) {
        const char letter = from->next[length];
        quoted ^= quotes && letter == '"';
        if (!quoted && letter != '\0' && strchr(ends, letter) != NULL)
            break;
    }
    const struct slice taken = slice_take(from, length);
    (void)slice_take(from, 1);
    return taken;
}

bool slice_is(struct slice slice, const char *text)
{
    return slice.left == strlen(text) && memcmp(slice.next, text, slice.left) == 0;
}

bool slice_string(struct slice *from, struct slice *string)
{
    const struct slice prefix = slice_take(from, sizeof(uint32_t));
    size_t length = 0;
    for (size_t i = 0; i < prefix.left; i++)
        length = length << 8 | (uint8_t)prefix.next[i];
    *string = slice_take(from, length);
    return prefix.left == sizeof(uint32_t) && string->left == length;
}

bool slice_ed25519(struct slice blob, uint8_t *bytes, size_t size)
{
    struct slice type;
    struct slice value;
    if (!slice_string(&blob, &type) || !slice_is(type, KEY_TYPE) || !slice_string(&blob, &value) ||
        value.left != size || blob.left != 0)
        return false;
    memcpy(bytes, value.next, size);
    return true;
}

struct slice slice_base64(struct slice text, uint8_t *room, size_t size)
{
    size_t length = 0;
    const int result = sodium_base642bin(room, size, text.next, text.left, "\r\n", &length, NULL,
                                         sodium_base64_VARIANT_ORIGINAL);
    return (struct slice){(const char *)room, result == 0 ? length : 0};
}
