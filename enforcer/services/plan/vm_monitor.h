/*
 * This module is all that Ambit knows about the virtual machine monitor of `isolation vm` and its
 * file server: which of the host's files they need, how they are started, and which system calls
 * they make. Another monitor needs another vm_monitor.c, and no other change. The planner, init and
 * `ambit doctor` call it; it needs no rights.
 */
#pragma once

#include "enforcer/lib/base/options.h"
#include "enforcer/lib/host/confinement.h"
#include "enforcer/services/plan/kernel_files.h"

#define VM_KVM "/dev/kvm"
#define VM_KERNEL KERNEL_DIRECTORY "/vmlinuz"
#define VM_MODULES KERNEL_DIRECTORY "/modules"
#define VM_SHARE "root" /* the tag under which the guest mounts the sandbox's files */

enum vm_program {
    VM_MONITOR = 1 << 0,
    VM_FILE_SERVER = 1 << 1
};

struct vm_file {
    const char *name;    /* for messages */
    const char *package; /* Debian's */
    struct vm_source {
        const char *path;  /* on the host */
        const char *place; /* in KERNEL_DIRECTORY */
    } sources[2];          /* the first that exists is mounted */
    unsigned users;        /* of `enum vm_program` */
    bool is_code;
};

typedef TABLE(struct vm_file) vm_file_table;
extern const vm_file_table vm_monitor_files;

struct vm_settings {
    bool emulates;
    uint64_t memory; /* the guest's, in bytes */
    unsigned cores;
    const char *init; /* the end of the kernel's command line */
    int initramfs;
    int link;  /* a socket, for the guest's serial port */
    int files; /* a socket that is connected to the file server */
};

struct vm_command {
    word_list words; /* on the heap, with NULL last */
    const char *const *environment;
    call_set calls; /* all that it needs beyond the basic ones of confinement.c */
};

/* What the monitor needs for itself, out of a limit on memory. */
uint64_t vm_monitor_overhead(uint64_t limit);

/* The guest's console is the monitor's standard output. */
struct vm_command vm_monitor_command(const struct vm_settings *settings);

/* It serves the whole root to the one client of the listening socket. */
struct vm_command vm_file_server_command(int listener);
/* Call it in the file server's process, before these rules are applied. */
void vm_file_server_prepare(const struct file_rules *rules);
