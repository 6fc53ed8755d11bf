#pragma once

/*
 * Opens the directory at the absolute `path` in the tree at `root`, as O_PATH, following no
 * symlink. The path has no `..`. Returns -1 with errno set.
 */
int open_without_links(int root, const char *path);
