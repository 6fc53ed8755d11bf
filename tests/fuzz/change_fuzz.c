/* One line of a changes directory's manifest. What is accepted stays in its draft, and reads back.
 */
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/changes/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void release(const struct change *change)
{
    const char *const texts[] = {change->path, change->before.content, change->after.content,
                                 change->protector, change->fault};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free_owned(&texts[i]);
}

static void examine(const struct change *change)
{
    FREEING char *const framed = format_text("/%s/", change->path);
    json_t *written = record_of_change(change);
    struct change again = {0};
    if (strstr(framed, "/../") != NULL || strstr(framed, "//") != NULL ||
        !record_to_change(written, &again) || strcmp(again.path, change->path) != 0)
        abort();
    release(&again);
    json_decref(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *record = json_loadb((const char *)data, size, 0, NULL);
    struct change change = {0};
    if (record != NULL && record_to_change(record, &change))
        examine(&change);
    release(&change);
    json_decref(record);
    return 0;
}
