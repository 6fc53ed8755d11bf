/*
 * This header tells a failure of the host's from an answer about a file, so that no service takes a
 * file that it could not examine for absent. Any service may use it, and it needs no rights.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* Whether an errno tells of a failing disk or a lack of resources, and so nothing of the file. */
static inline bool is_transient_error(int error)
{
    return error == EIO || error == ENOSPC || error == EDQUOT || error == ENOMEM ||
           error == ENOBUFS || error == EMFILE || error == ENFILE;
}
