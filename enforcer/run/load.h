/* Reads the bundle, and checks that this host and this user can enforce all of it. */
#pragma once

#include "enforcer/lib/base/launch.h"

/* The file is read once, with the caller's rights; that copy is verified, parsed and used. */
void load_bundle(struct launch *launch);

/* Decides which layers the run has. */
void load_choose_layers(struct launch *launch);
