/*
 * A dry run gives a bundle to the real `ambit-run`, which sets the whole sandbox up and runs
 * nothing in it.
 */
#pragma once

#include "compiler/base/text.h"
#include "compiler/tools/launch/invoke.h"

struct dry_run_result {
    bool started;
    text_list messages; /* what the enforcer said, a line each; after a refusal, at least one */
};

struct dry_run_result dry_run(struct arena *arena, const struct compilation *policy,
                              text_list options);
