/* This file compares a record's labels and times with those that were asked for. */
#include "compiler/base/log/log_filter.h"

#include <ctype.h>
#include <stdlib.h>

#include "enforcer/lib/formats/json.h"

bool filter_admits_labels(const struct log_filter *filter, const struct value *record)
{
    FOR_EACH(wanted, filter->labels) {
        const struct value *label = member_of(member_of(record, "labels"), wanted->key);
        if (label == NULL || strcmp(label->text, wanted->value) != 0)
            return false;
    }
    return true;
}

bool filter_admits_times(const struct log_filter *filter, const char *first, const char *last)
{
    return (filter->since == NULL || strcmp(last, filter->since) >= 0) &&
           (filter->until == NULL || strcmp(first, filter->until) < 0);
}

const char *log_text_decoded(struct arena *arena, const char *text)
{
    if (strchr(text, '\\') == NULL)
        return text;
    char *const decoded = arena_alloc(arena, strlen(text) + 1, 1);
    for (char *out = decoded; *text != '\0'; out++) {
        if (has_prefix(text, "\\x") && isxdigit((uint8_t)text[2]) && isxdigit((uint8_t)text[3])) {
            *out = (char)strtoul((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += strlen("\\xNN");
        } else {
            *out = *text;
            text += has_prefix(text, "\\\\") ? 2 : 1;
        }
    }
    return decoded;
}

const char *log_text_encoded(struct arena *arena, const char *text)
{
    json_t *value = json_text(text);
    const char *encoded = arena_format(arena, "%s", json_string_value(value));
    json_decref(value);
    return encoded;
}
