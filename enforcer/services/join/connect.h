/* This module is a joiner's first step, and the only one that needs the caller's identity. */
#pragma once

#include "enforcer/lib/base/launch.h"

/*
 * Connects to `--join`'s socket, sends the request, and returns the connection, from which it has
 * read nothing. Root is nobody by then.
 */
int join_connect(const struct launch *launch, int signals);

/* Acts on a signal that arrives before the command exists, as the command would have. */
void join_interrupt(const struct launch *launch, int signals);
