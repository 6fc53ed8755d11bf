/*
 * These functions say what is known about paths on a Linux host. Paths are absolute and free of
 * symlinks.
 */
#pragma once

#include "compiler/tools/learn/propose/proposal.h"

/* Programs look there when they can, and do without when they cannot. */
bool path_is_incidental(const char *path);

/* The socket of a service that resolves names for the C library. */
bool path_is_resolver(const char *path);

/* It holds the home directory or the workspace, or the files of many unrelated programs. */
bool path_is_shared(const struct proposal *proposal, const char *path);

bool path_is_secret(const struct proposal *proposal, const char *path);
/* A directory with a secret directly in it. */
bool path_holds_secret(const struct proposal *proposal, const char *directory);

/* What is written there is later run or trusted outside the sandbox. */
bool path_is_trusted(const struct proposal *proposal, const char *path);

/* The one program's cache that holds the path, or NULL. */
const char *cache_holding(const struct proposal *proposal, const char *path);
