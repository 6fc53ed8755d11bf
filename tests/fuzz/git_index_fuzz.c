/* A git index, as a workload may leave it. */
#include "enforcer/lib/formats/git/index.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void ignore(void *context, const char *path)
{
    (void)context;
    (void)path;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    FILE *file = size == 0 ? NULL : fmemopen((void *)bytes, size, "r");
    if (file != NULL) {
        git_index_list_submodules(file, GIT_SHA1_SIZE, ignore, NULL);
        (void)fclose(file);
    }
    (void)git_index_is_harmless(bytes, size, GIT_SHA1_SIZE);
    (void)git_index_is_harmless(bytes, size, GIT_SHA256_SIZE);
    return 0;
}
