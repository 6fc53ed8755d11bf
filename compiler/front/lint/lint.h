/* The linter warns of rules that compile, but probably do not do what their author wants. */
#pragma once

#include "compiler/front/resolve/resolve.h"

/* Needs a resolution without errors. */
void lint(const struct resolution *resolution);
