/* Puts directories in place of lists of files. */
#pragma once

#include "compiler/learn/propose/proposal.h"

typedef TABLE(const char *) path_list;

/*
 * Gives paths that cover all of `paths`, parents first. A directory stands for its content when at
 * least `enough` of its entries are used, unless it is shared or holds a secret.
 */
path_list gather(const struct proposal *proposal, path_list paths, size_t enough);
