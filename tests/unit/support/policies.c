/* This file compiles policies and draws seeded random numbers for the unit tests. */
#include "tests/unit/support/policies.h"

#include <err.h>
#include <string.h>

const struct bundle *try_rules(struct arena *arena, enum bundle_arch arch, const char *rules)
{
    const char *text = arena_format(arena, "ambit 1\n%s\n", rules);
    const struct compilation *result = compile_text(arena, "p.ambit", text, strlen(text), arch);
    return result->bytes != NULL ? &result->bundle : NULL;
}

const struct bundle *compile_rules(struct arena *arena, enum bundle_arch arch, const char *rules)
{
    const struct bundle *bundle = try_rules(arena, arch, rules);
    if (bundle == NULL)
        errx(1, "these rules do not compile:\n%s", rules);
    return bundle;
}

uint32_t random_below(uint32_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33) % bound;
}
