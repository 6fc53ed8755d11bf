/* This module puts directories in place of lists of files. */
#pragma once

#include "compiler/base/text.h"
#include "compiler/tools/learn/propose/proposal.h"

/*
 * Gives paths that cover all of `paths`, parents first. A directory stands for its content when at
 * least `enough` of its entries are used, unless it is shared or holds a secret.
 */
text_list cover_paths(const struct proposal *proposal, text_list paths, size_t enough);
