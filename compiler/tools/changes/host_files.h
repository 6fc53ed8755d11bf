/* This module reaches the host's files by absolute path, without ever following a symlink. */
#pragma once

#include <sys/stat.h>

/* Opens the directory that holds `path`, for naming only. Returns -1 with errno set. */
int host_open_parent(const char *path);

/* The last name of `path`. */
const char *last_name(const char *path);

/* The mode is 0 where nothing lies, as beneath a file or a link. Returns -1 with errno set. */
int host_examine(const char *path, struct stat *status);
