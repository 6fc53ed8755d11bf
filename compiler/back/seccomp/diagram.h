/*
 * A diagram is a reduced, ordered decision diagram over numbered bits, with 32-bit values at the
 * leaves. Each function has exactly one diagram, so two functions are the same if and only if their
 * ids are.
 */
#pragma once

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"

typedef uint32_t diagram;

/* The leaf that `diagrams_new` was given. As a condition it is false, and any other leaf true. */
enum {
    DIAGRAM_FALSE = 0
};

struct diagrams *diagrams_new(struct arena *arena, uint32_t false_value);

diagram diagram_leaf(struct diagrams *all, uint32_t value);
/* `clear` and `set` may test only bits with higher numbers. */
diagram diagram_bit(struct diagrams *all, uint32_t bit, diagram clear, diagram set);
diagram diagram_choose(struct diagrams *all, diagram condition, diagram yes, diagram no);
