/* Warnings: rules that compile, but probably do not do what their author wants. */
#pragma once

#include "compiler/resolve/resolve.h"

/* Needs a resolution without errors. */
void lint(const struct resolution *resolution);
