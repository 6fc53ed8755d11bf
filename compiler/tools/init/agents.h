/* These functions add what one coding agent needs: its command, its model and its settings. */
#pragma once

#include "compiler/tools/init/outline.h"

struct agent;

/* The agent that `--agent` names, or NULL. */
const struct agent *agent_named(const char *name);
/* All names, for a message. */
const char *agent_names(struct arena *arena);

/* The words that start it inside. */
const char *agent_command_line(struct arena *arena, const struct agent *agent);

/* Both return NULL, or why there can be no policy. */
const char *agent_add_command(struct outline *outline, const struct agent *agent);
/* Uses each of the agent's API keys that is set, or else, and always with `login`, a login. */
const char *agent_add_model(struct outline *outline, const struct agent *agent, bool login);

/*
 * Writes the agent's first settings into the kept home, unless it has some. That home may be
 * hostile, so this is done inside the policy's sandbox. Returns false if that run fails, which says
 * why.
 */
bool agent_set_up(struct arena *arena, const struct agent *agent, const char *policy);
