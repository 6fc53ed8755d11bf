/* What is known about places on a Linux host. Paths are absolute and free of symlinks. */
#pragma once

#include "compiler/learn/propose/proposal.h"

/* Programs look there when they can, and do without when they cannot. */
bool place_is_incidental(const char *path);

/* The socket of a service that resolves names for the C library. */
bool place_is_resolver(const char *path);

/* It holds the home directory or the workspace, or the files of many unrelated programs. */
bool place_is_shared(const struct proposal *proposal, const char *path);

bool place_is_secret(const struct proposal *proposal, const char *path);
/* A directory with a secret directly in it. */
bool place_holds_secret(const struct proposal *proposal, const char *directory);

/* What is written there is later run or trusted outside the sandbox. */
bool place_is_trusted(const struct proposal *proposal, const char *path);

/* The one program's cache that holds the path, or NULL. */
const char *place_cache(const struct proposal *proposal, const char *path);
