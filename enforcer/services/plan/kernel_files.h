/*
 * This module gives a run with a kernel of its own the host's files that start that kernel. They
 * appear read-only in KERNEL_DIRECTORY. That lies in /dev, which is always the sandbox's own and
 * which the inner kernel replaces with one of its own, so the workload does not see them. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/step_list.h"
#include "enforcer/services/plan/view.h"

#define KERNEL_DIRECTORY "/dev/kernel"
#define KERNEL_STATE KERNEL_DIRECTORY "/state" /* a small tmpfs of the workload's user */
/* The program of the running services. It serves only if `argv[0]` is SERVICES_PROGRAM. */
#define KERNEL_SERVICES KERNEL_PROGRAMS "/" SERVICES_PROGRAM
#define KERNEL_PROGRAMS KERNEL_DIRECTORY "/services"
/* Under `isolation gvisor`. The second holds a return instruction, on a `noexec` mount. */
#define KERNEL_RUNSC KERNEL_DIRECTORY "/runsc"
#define KERNEL_NOEXEC_PROBE KERNEL_PROGRAMS "/noexec"

static inline bool runs_in_vm(const struct launch *launch)
{
    return policy_setting(&launch->bundle.policy, SETTING_VM) != NULL;
}

static inline bool runs_in_gvisor(const struct launch *launch)
{
    return policy_setting(&launch->bundle.policy, SETTING_GVISOR) != NULL;
}

/*
 * Returns the real path of a file or directory that only root can change, or NULL with errno set:
 * to EPERM if another user could change it. It needs an open pool.
 */
const char *kernel_file_trusted(const char *path);

/*
 * Returns the real path of runsc, from a fixed list of places. Without one it returns NULL, and
 * `problem` says why and what to do. It needs an open pool.
 */
const char *kernel_find_runsc(const char **problem);

/* Fails if the workload could change this path of the host's, or anything beneath it. */
void kernel_files_guard(const struct view *view, const char *source);

/*
 * Mounts the host's `source`, which has no symlink in it, read-only at `place`, which lies in
 * KERNEL_DIRECTORY. `access` holds its Landlock rights, and RIGHT_EXECUTE also lifts `noexec`. Add
 * the places within one directory one after another. Fails if the workload could change the file.
 */
void kernel_files_bind(const struct view *view, struct step_list *list, const char *source,
                       const char *place, uint32_t access);

/* Adds every step for the policy's isolation, if it has one. Call it while /dev is writable. */
void kernel_files_add_steps(const struct view *view, struct step_list *list);
