/* The verdict on a client under `http` does not depend on how its bytes are split. */
#include "tests/unit/support/inspect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    inspect_in_pieces(http_inspector, data, size);
    return 0;
}
