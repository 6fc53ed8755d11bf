/* This function writes the whole of `ambit init`'s policy into an outline. */
#pragma once

#include "compiler/tools/init/agents.h"

/* `agent` may be NULL. Returns NULL, or why there can be no policy. */
const char *first_policy_compose(struct outline *outline, const struct agent *agent, bool login);
