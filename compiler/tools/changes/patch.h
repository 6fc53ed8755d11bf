/* This function prints what `ambit changes --patch` shows. */
#pragma once

#include "compiler/tools/changes/changes.h"

/* Prints the changes as git would. Unless `raw`, bytes that a terminal would act on are escaped. */
void changes_patch(const struct changes *changes, bool raw);
