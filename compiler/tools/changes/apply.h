/* Applying is the only step of `ambit apply` that writes to the drafted trees. */
#pragma once

#include "compiler/tools/changes/changes.h"

/* Brings changes to the host that `changes_check` has just passed without a refusal. */
void changes_apply(const struct changes *changes);
