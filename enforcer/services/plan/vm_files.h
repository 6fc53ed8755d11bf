/*
 * This module finds the host's files that `isolation vm` needs: the monitor's, and a distribution's
 * kernel with its modules. The planner calls it with the caller's right to read files, and
 * `ambit doctor` with its user's. It needs an open pool.
 */
#pragma once

#include "enforcer/services/plan/vm_monitor.h"

/* A kernel package that is unpacked here is preferred to those that the host has installed. */
#define VM_KERNEL_TREE "/var/lib/ambit/kernel"

struct vm_kernel {
    const char *image;
    const char *version;
    const char *modules; /* the directory of this version's */
};

/* These return NULL; or what is missing and how to get it, on the heap. */

/* `tree` holds `boot/` and `lib/modules/`. If it is NULL, the usual places are searched. */
char *vm_kernel_find(const char *tree, struct vm_kernel *kernel);
char *vm_file_find(const struct vm_file *file, struct vm_source *found);
/* For this process's user; or for root's workload, if that is root. */
char *vm_kvm_fault(void);

void vm_files_add_steps(const struct view *view, struct step_list *list);
