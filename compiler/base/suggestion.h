/*
 * This module finds what a misspelt word was meant to be. Start with `{.typed = word}` and offer
 * candidates.
 */
#pragma once

#include "compiler/base/arena.h"

struct suggestion {
    const char *typed;
    const char *best; /* NULL until a candidate is near enough */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* "did you mean `BEST`?", or `otherwise`. */
const char *suggestion_hint(struct arena *arena, const struct suggestion *suggestion,
                            const char *otherwise);
