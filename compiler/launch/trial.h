/* Puts a bundle to the real `ambit-run`, which sets the whole sandbox up and runs nothing in it. */
#pragma once

#include "compiler/base/buffer.h"
#include "compiler/launch/handover.h"

struct trial {
    bool started;
    text_list messages; /* what the enforcer said, a line each; after a refusal, at least one */
};

struct trial trial_run(struct arena *arena, const struct compilation *policy, text_list options);
