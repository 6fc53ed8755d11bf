#pragma once

#include "compiler/changes/changes.h"

/* Brings changes to the host that `changes_check` has just passed without a refusal. */
void changes_apply(const struct changes *changes);
