/*
 * This module finds the rest of a read or a write that a signal cut short, for resume.c to
 * continue. Init calls it with the workload's user and no capability.
 *
 * Only calls that otherwise transfer all their bytes count: a blocking write, `recv` with
 * MSG_WAITALL on a stream, `sendfile` to a socket, and reading random bytes or zeros from a device.
 * Any other short read may be a complete answer, and to continue it could block for ever.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * The call in `made` has transferred `done` bytes. Fills `next` in with a call for the next piece,
 * and returns that piece's size. Returns 0 if there is nothing to continue. The first argument is
 * neither read nor changed.
 */
size_t partial_io_next(pid_t thread, const struct seccomp_data *made, uint64_t done,
                       struct seccomp_data *next);

/* Whether the call's descriptor is of a kind on which it otherwise transfers all its bytes. */
bool partial_io_is_whole(pid_t thread, const struct seccomp_data *made);
