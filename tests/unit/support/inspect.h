/* Drives an inspector as the gate's relay does, for the fuzz targets. */
#pragma once

#include "enforcer/services/gate/inspect/inspector.h"

/*
 * `data` is a piece size, a length, that many bytes from the server, and then the client's bytes.
 * Aborts if the outcome depends on the size of the pieces that those bytes arrive in.
 */
void inspect_in_pieces(struct inspector *(*make)(const struct site *site), const uint8_t *data,
                       size_t size);
