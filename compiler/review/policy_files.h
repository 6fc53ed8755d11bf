/*
 * This module compiles the files that `check` and `test` are given, and tells modules from
 * policies. A module is a file that policies `use`. It may refer to parameters that they declare.
 */
#pragma once

#include "compiler/back/compile.h"

struct policy_file {
    const char *path;
    const struct compilation *compilation;
    bool is_used; /* by another of the files */
};

typedef TABLE(struct policy_file) policy_files;

policy_files policy_files_compile(struct arena *arena, char *const *paths, size_t count);

/* Whether a path is spelt as a standard module, and names no file. */
bool names_standard_module(const char *path);

/* The errors and warnings of a module, but for those that depend on the policy that uses it. */
struct diagnostics module_check(struct arena *arena, const char *path);
