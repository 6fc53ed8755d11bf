/* A git index, as a workload may leave it. */
#include "enforcer/lib/formats/git/index.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    (void)git_index_is_harmless(bytes, size, GIT_SHA1_SIZE);
    (void)git_index_is_harmless(bytes, size, GIT_SHA256_SIZE);
    return 0;
}
