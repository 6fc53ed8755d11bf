/* This check finds the files in a work tree that the host's own git runs, or reads as settings. */
#pragma once

#include "compiler/tools/changes/changes.h"

/* Warns of changes to what `core.hooksPath`, an `include` or a hook that is a link leads to. */
void obeyed_paths_check(struct changes *changes);
