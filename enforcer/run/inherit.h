/* What a run takes over from its launcher: the standard streams and the signals. */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Fills any closed standard stream, so that no later descriptor takes its number. */
void inherit_fill_streams(void);

/* Blocks signals in this process and its helpers. Returns a signalfd for those it acts on. */
int inherit_signals(struct launch *launch);
