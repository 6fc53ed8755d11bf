/* Compiles policies for tests, and draws seeded random numbers to vary them. */
#pragma once

#include "compiler/back/compile.h"

/* `rules` follow `ambit 1`. The result is NULL if they do not compile. */
const struct bundle *try_rules(struct arena *arena, enum bundle_arch arch, const char *rules);
/* Ends the test program if they do not. */
const struct bundle *compile_rules(struct arena *arena, enum bundle_arch arch, const char *rules);

uint32_t random_below(uint32_t bound);
#define RANDOM_OF(array) ((array)[random_below(COUNT_OF(array))])
