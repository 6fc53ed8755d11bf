/* The writer lays a bundle out as bytes. It is the inverse of `bundle_read`. */
#pragma once

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"

/*
 * Returns the bytes, aligned to 8, and fills in `bundle->checksum`. Returns NULL if they would be
 * more than BUNDLE_MAX_SIZE.
 */
const uint8_t *bundle_write(struct arena *arena, struct bundle *bundle, size_t *size);
