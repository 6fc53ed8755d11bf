/* A path that is accepted has one normal form, in which nothing leads out of a prefix. */
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/match/http_rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const never[] = {"//", "/./", "/../", "\\", ";", "?", "%2E", "%2F", "%5C"};
    char *target = strndup((const char *)data, size);
    char normal[REQUEST_PATH_MAX + 1];
    char again[REQUEST_PATH_MAX];
    const char *fault = request_path_normalise(target, normal);
    free(target);
    if (fault != NULL)
        return 0;
    if (normal[0] != '/' || request_path_normalise(normal, again) != NULL ||
        strcmp(normal, again) != 0)
        abort();
    const size_t length = strlen(normal);
    if (normal[length - 1] != '/')
        memcpy(normal + length, "/", sizeof("/"));
    for (size_t i = 0; i < COUNT_OF(never); i++)
        if (strcasestr(normal, never[i]) != NULL)
            abort();
    return 0;
}
