/* Whatever a watched job sends or receives, a name that is found in it came from those bytes. */
#include <stdlib.h>
#include <string.h>

#include "compiler/tools/learn/watch/wire_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct record record = {.arena = &arena};
    struct connection connection = {0};
    wire_read_answers(&record, data, size);
    wire_read_opening(&arena, &connection, data, size);
    if (record.answers.count > size ||
        (connection.claim != NULL && strlen(connection.claim) >= size))
        abort();
    arena_free(&arena);
    return 0;
}
