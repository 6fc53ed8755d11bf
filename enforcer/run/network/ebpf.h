/* Loads the bundle's eBPF programs. The compiler did the ELF work, so this needs no library. */
#pragma once

#include "enforcer/lib/bundle/bundle.h"

/* Descriptors, each -1 where the bundle has no such thing. */
struct ebpf {
    int maps[MAP_ROLES];
    int steering; /* the sk_lookup program, not yet attached */
    int link;     /* which attaches it */
};

/*
 * Attaches the filters to the cgroup itself, and not through links: they then hold for as long as
 * the cgroup exists, even if this process is killed.
 */
struct ebpf ebpf_attach(const struct bundle *bundle, int cgroup);

/* Steers allowed connections in the listener's namespace to it, until `link` is closed. */
void ebpf_steer(struct ebpf *ebpf, int listener);
