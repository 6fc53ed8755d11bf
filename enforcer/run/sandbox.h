#pragma once

#include "enforcer/run/run.h"

/* Starts init, which builds the sandbox, drops its privilege, and then waits for MESSAGE_GO. */
void sandbox_start(struct run *run);

/* Takes what init sends while it sets up, until it is ready. */
void sandbox_await(struct run *run);
