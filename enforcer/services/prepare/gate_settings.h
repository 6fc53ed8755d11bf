/*
 * This module gathers the gate's settings, secrets among them, in a process that ends straight
 * afterwards. The `prepare` service calls it with the caller's rights.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Writes them as gate_start.h says. Fails, and shows no value, if a secret is missing or unfit. */
void gate_settings_write(const struct launch *launch, int state, int file);
