/* This file turns labels into the object that each audit record carries. */
#include "enforcer/services/common/labels.h"

#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/"

enum {
    MOST_LABELS = 16,
    LONGEST_KEY = 63,
    LONGEST_VALUE = 255
};

/* Returns NULL, or what is wrong with it. */
static char *add_label(json_t *labels, const char *label)
{
    const size_t length = strspn(label, KEY_CHARACTERS);
    if (length == 0 || length > LONGEST_KEY || label[length] != '=')
        return format_text(
            "label %s: expected KEY=VALUE, where KEY is up to %d letters, digits and `._-/`", label,
            LONGEST_KEY);
    FREEING char *const key = format_text("%.*s", (int)length, label);
    if (strlen(label + length + 1) > LONGEST_VALUE)
        return format_text("label %s: its value is longer than %d bytes", key, LONGEST_VALUE);
    if (json_object_get(labels, key) != NULL)
        return format_text("label gives %s two values", key);
    json_object_set_new(labels, key, json_text(label + length + 1));
    return NULL;
}

char *labels_to_json(word_list labels, char **fault)
{
    *fault = labels.count > MOST_LABELS ? format_text("label: a run takes at most %d", MOST_LABELS)
                                        : NULL;
    json_t *object = json_object();
    for (size_t i = 0; i < labels.count && *fault == NULL; i++)
        *fault = add_label(object, labels.items[i]);
    char *text = *fault != NULL ? NULL : json_dumps(object, JSON_COMPACT);
    json_decref(object);
    if (text == NULL && *fault == NULL)
        fail("cannot make an audit record");
    return text;
}
