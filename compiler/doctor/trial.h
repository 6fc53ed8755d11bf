/* Puts a bundle to the real `ambit-run`, which sets the whole sandbox up and runs nothing in it. */
#pragma once

#include "compiler/compile.h"

typedef TABLE(const char *) text_list;

struct trial {
    bool started;
    text_list messages; /* what the enforcer said, a line each; after a refusal, at least one */
};

/* NULL if there is no `ambit-run` beside this program. */
const char *trial_enforcer(struct arena *arena);

struct trial trial_run(struct arena *arena, const struct compilation *policy, text_list options);
