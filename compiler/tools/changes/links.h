/* This check keeps a draft's changes from making a symlink that leads out of the draft. */
#pragma once

#include "compiler/tools/changes/changes.h"

/*
 * Refuses each new link that would lead out of its draft, and each change that would make one of
 * the host's links do so. Links are followed through the tree as it will be after the apply.
 */
void links_check(struct changes *changes);
