/* Escapes the bytes that could mislead a terminal or the reader of a log. */
#include "enforcer/lib/base/printable.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

size_t utf8_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t lead = (uint8_t)text[0];
    *character = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead >= 0xf8)
        return 0;

    const size_t length = 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | ((uint8_t)text[i] & 0x3f);
    }
    *character = value;
    const bool surrogate = value >= 0xd800 && value <= 0xdfff;
    return value < smallest[length] || value > 0x10ffff || surrogate ? 0 : length;
}

static bool deceives(uint32_t character)
{
    static const uint32_t ranges[][2] = {
        {0x00, 0x1f},     {0x7f, 0x9f},     {0x061c, 0x061c}, {0x200b, 0x200f},
        {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xe0000, 0xe007f},
    };
    for (size_t i = 0; i < sizeof(ranges) / sizeof(ranges[0]); i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return true;
    return false;
}

const char *printable(const char *text, char *out, size_t size)
{
    size_t used = 0;
    while (*text != '\0' && used + strlen("\\xNN") < size) {
        uint32_t character = 0;
        const size_t length = utf8_decode(text, &character);
        if (length == 0 || deceives(character)) {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (uint8_t)*text++);
        } else {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        }
    }
    out[used] = '\0';
    return out;
}
