/*
 * This file escapes hostile text for JSON, and writes rules and lines. Init, the monitor, the
 * clean-up and `ambit` call it; the core never does.
 */
#include "enforcer/lib/formats/json.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/base/system.h"

json_t *json_text(const char *text)
{
    FREEING char *const doubled = allocate(2 * strlen(text) + 1);
    for (char *out = doubled; *text != '\0'; text++) {
        *out++ = *text;
        if (*text == '\\')
            *out++ = '\\';
    }
    const size_t size = 4 * strlen(doubled) + 8;
    FREEING char *const safe = allocate(size);
    return json_string(printable(doubled, safe, size));
}

json_t *json_rule(const struct policy *policy, origin_id origin)
{
    const struct origin *place = &policy->origins.items[origin];
    if (origin == ORIGIN_BASELINE)
        return json_null();
    json_t *reason = place->reason == 0 ? NULL : json_text(policy_text(policy, place->reason));
    return json_pack("{s:o, s:o, s:I, s:o*}", "text", json_text(policy_text(policy, place->rule)),
                     "file", json_text(policy_text(policy, place->file)), "line",
                     (json_int_t)place->line, "reason", reason);
}

int json_write_line(int descriptor, json_t *value)
{
    FREEING char *const text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    if (text == NULL) {
        errno = ENOMEM;
        return -1;
    }
    FREEING char *const line = format_text("%s\n", text);
    return write_all(descriptor, line, strlen(line));
}

int json_as_file(json_t *value)
{
    const int file = memfd_create("ambit", MFD_CLOEXEC);
    if (json_write_line(file, value) < 0 || lseek(file, 0, SEEK_SET) < 0) {
        close_owned(&file);
        return -1;
    }
    return file;
}
