/*
 * A layer is one mechanism of enforcement that a host may offer. This header says how each is
 * tried.
 */
#pragma once

#include "compiler/base/launcher.h"
#include "compiler/tools/launch/dry_run.h"

enum layer_id {
    LAYER_LANDLOCK,
    LAYER_SECCOMP,
    LAYER_PTRACE,
    LAYER_NOTIFICATIONS,
    LAYER_IN_PLACE,
    LAYER_NAMESPACES,
    LAYER_PROC,
    LAYER_MEMORY,
    LAYER_CPU,
    LAYER_PIDS,
    LAYER_IO,
    LAYER_CPU_TIME,
    LAYER_GATE,
    LAYER_INSPECTION,
    LAYER_EBPF,
    LAYER_NFTABLES,
    LAYER_ID_MAPPING,
    LAYER_OVERLAYS,
    LAYER_SOCKET_RULES,
    LAYER_GVISOR,
    LAYER_VM_MONITOR,
    LAYER_GUEST_KERNEL,
    LAYER_KVM,
    LAYERS
};

struct layer {
    const char *name;
    const char *purpose;
    uint32_t after;           /* a bit for each layer without which it cannot be tried */
    unsigned unused_in;       /* enum launch_mode */
    const char *needed_by[4]; /* how the rules that need it start */
    /* It is tried by asking the kernel, or by launching these rules. */
    const char *(*ask)(struct arena *arena);
    const char *rules;
};

extern const struct layer layers[LAYERS];

enum presence {
    PRESENT,
    MISSING,
    UNTRIED,
    UNUSED
};

struct diagnosis {
    enum presence presence;
    const char *detail; /* for MISSING, the cause and the remedy */
};

/* `options` go to `ambit-run`. `kernel` is the value of `--kernel`, or NULL. */
void layers_examine(struct arena *arena, text_list options, const char *kernel,
                    struct diagnosis findings[LAYERS]);
