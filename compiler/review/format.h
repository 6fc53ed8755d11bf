/* The formatter gives a policy file its one standard layout. */
#pragma once

#include "grammar/tree.h"

/*
 * Needs a tree without syntax errors. Changes only white space, the case of keywords and a byte
 * order mark. Rules are not aligned with each other, so a new rule never changes its neighbours.
 */
const char *format_tree(struct arena *arena, const struct tree *tree);
