/*
 * This module reads a file's content in time that depends on its data, and not on its holes. The
 * clean-up calls it with the caller's rights over files, and `ambit changes` and `ambit apply` with
 * their user's.
 */
#pragma once

enum {
    DIGEST_LENGTH = 64 /* hexadecimal digits */
};

/*
 * The digest of an open regular file, on the heap. Unless `copy` is -1, that empty file receives
 * the content, with a hole for each block of zeros. Returns NULL with errno set.
 */
char *content_digest(int file, int copy);

/* Opens a regular file for reading. It follows no link, and does not wait for a pipe. */
int content_open(int directory, const char *name);
