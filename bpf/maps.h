/*
 * The eBPF programs name a map with `MAP(slot)`. They are built twice. In a bundle, a map is a
 * marked constant that the compiler turns into an index, so that the enforcer needs no ELF reader.
 * With STANDALONE, for `ambit compile --emit`, the maps are declared as libbpf expects them. The
 * instructions are otherwise the same.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/egress.h"

/* In assembly, so that clang emits one 64-bit load for each use, and computes none from another. */
#define MAP(slot)                                                                                  \
    ({                                                                                             \
        void *map;                                                                                 \
        asm volatile("%0 = %1 ll" : "=r"(map) : "i"(MAP_CONSTANT(slot)));                          \
        map;                                                                                       \
    })

#ifndef STANDALONE
#define MAP_CONSTANT(slot) ((__u64)MAP_MARK << 32 | (slot))
#else
#define MAP_CONSTANT(slot) (&IN_##slot)
#define IN_SLOT_TABLE ambit_table
#define IN_SLOT_REFUSALS ambit_refusals
#define IN_SLOT_LOST ambit_lost
#define IN_SLOT_LISTENERS ambit_listeners

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(key_size, sizeof(struct table_key));
    __uint(value_size, sizeof(struct table_value));
    __uint(max_entries, TABLE_MAX_ENTRIES);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_RDONLY_PROG);
} ambit_table SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, REFUSAL_RING_SIZE);
} ambit_refusals SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u64));
    __uint(max_entries, 1);
} ambit_lost SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_SOCKMAP);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
    __uint(max_entries, 2);
} ambit_listeners SEC(".maps");
#endif
