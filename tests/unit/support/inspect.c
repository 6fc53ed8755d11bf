/* This file feeds bytes to an inspector in pieces, for the fuzz targets. */
#include "tests/unit/support/inspect.h"

#include <stdlib.h>
#include <sys/param.h>

#include "enforcer/lib/formats/cursor.h"
#include "enforcer/services/gate/wire/buffer.h"

struct outcome {
    bool refused;
    size_t cleared;
};

static size_t examine(struct inspector *inspector, struct buffer *held)
{
    if (held->size == 0 || inspector->refusal != CAUSE_NONE)
        return 0;
    size_t cleared =
        inspector->finished ? 0 : inspector->examine(inspector, held->bytes, held->size);
    if (cleared > held->size)
        abort();
    if (inspector->finished)
        cleared = held->size;
    buffer_drop(held, cleared);
    return cleared;
}

static struct outcome drive(struct inspector *inspector, struct cursor server, struct cursor client,
                            size_t piece_size)
{
    struct buffer held = {0};
    size_t cleared = 0;
    while (client.left > 0) {
        const struct cursor piece = cursor_take(&client, MIN(piece_size, client.left));
        if (!buffer_append(&held, piece.next, piece.left))
            abort();
        cleared += examine(inspector, &held);
    }
    while (server.left > 0 && inspector->awaits_server) {
        const struct cursor piece = cursor_take(&server, MIN(piece_size, server.left));
        inspector->read_server(inspector, piece.next, piece.left);
        cleared += examine(inspector, &held);
    }
    const struct outcome outcome = {inspector->refusal != CAUSE_NONE, cleared};
    buffer_free(&held);
    inspector->destroy(inspector);
    return outcome;
}

void inspect_in_pieces(struct inspector *(*make)(const struct site *site), const uint8_t *data,
                       size_t size)
{
    static const struct site site = {.name = "good.test", .port = 80};
    struct cursor client = {.next = data, .left = size};
    const size_t piece_size = 1 + cursor_number(&client, 1);
    const struct cursor server = cursor_vector(&client, 1);
    const struct outcome whole = drive(make(&site), server, client, SIZE_MAX);
    const struct outcome split = drive(make(&site), server, client, piece_size);
    if (whole.refused != split.refused || (!whole.refused && whole.cleared != split.cleared))
        abort();
}
