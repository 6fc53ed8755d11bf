#pragma once

#include "compiler/changes/changes.h"

/* Prints the changes as git would. Unless `raw`, bytes that a terminal would act on are escaped. */
void changes_patch(const struct changes *changes, bool raw);
