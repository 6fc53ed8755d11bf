/*
 * Runs a bundle's eBPF programs on the test process itself, in a new network namespace and a new
 * cgroup beneath its own. A step that fails ends the test program.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

/* The namespace has only `lo`, with 203.0.113.0/24, 198.16.0.0/14 and 2001:db8::/32 on it. */
void bench_enter_network(void);
/* Sockets made before this stay outside the filter, and can play the peers. */
void bench_enter_cgroup(void);
/* Replaces the programs of an earlier call. `listeners` are the gate's two, or NULL. */
void bench_load(const struct bundle *bundle, const int *listeners);
int bench_map(enum map_role role);
void bench_leave(void);
