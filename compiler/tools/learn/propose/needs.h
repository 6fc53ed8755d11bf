/* These functions say which of the job's uses of files the rules so far would still refuse. */
#pragma once

#include "compiler/tools/learn/propose/proposal.h"

/* Comes before the others. */
void find_filled_caches(struct proposal *proposal);

bool use_is_allowed(const struct proposal *proposal, const struct use *use);

/* The rule of the user's that refuses it whatever is added, or NULL. */
const struct grant *use_denial(const struct proposal *proposal, const struct use *use);

/* It is refused, and a rule can and should allow it. */
bool use_needs_rule(const struct proposal *proposal, const struct use *use);

/* Whether the host's file at this path, or the symlink there, can be seen inside. */
bool host_is_visible(const struct proposal *proposal, const char *path);
