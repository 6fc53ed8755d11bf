/*
 * This file turns the labels of a DNS name into text, for the gate, init and `ambit learn`. It
 * makes no system call.
 */
#include "enforcer/lib/formats/dns_name.h"

#include <ctype.h>
#include <stdio.h>

enum {
    LABEL_MAX = 63
};

static char *format_label(struct cursor label, char *out)
{
    while (label.left > 0) {
        const uint8_t byte = cursor_number(&label, 1);
        if (isalnum(byte) || byte == '-' || byte == '_')
            *out++ = (char)tolower(byte);
        else
            out += snprintf(out, sizeof("\\255"), "\\%03u", byte);
    }
    return out;
}

bool dns_name_read(struct cursor *cursor, char name[DNS_TEXT_MAX])
{
    _Static_assert(DNS_TEXT_MAX > 4 * DNS_WIRE_NAME_MAX, "every byte may need an escape");
    char *out = name;
    size_t wire_size = 1;
    for (;;) {
        const struct cursor label = cursor_vector(cursor, 1);
        *out = '\0';
        if (label.left == 0)
            return !label.failed;
        wire_size += 1 + label.left;
        if (label.left > LABEL_MAX || wire_size > DNS_WIRE_NAME_MAX)
            return false;
        if (out != name)
            *out++ = '.';
        out = format_label(label, out);
    }
}
