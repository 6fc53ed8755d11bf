/*
 * The bridge is the host's end of the link to the guest. It is a child of init, in the sandbox,
 * with the workload's user, no file and no capability. It has only the rights that a workload
 * would have: the streams of its commands, and the sandbox's network, which leads to the gate.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Once the guest is ready, the bridge ends only with the run. With any other status it says why. */
enum {
    BRIDGE_OUT_OF_MEMORY = 3
};

/* The value of the bridge's MESSAGE_READY. */
enum boot_result {
    BOOT_DONE,
    BOOT_AGAIN
};

struct bridge_ends {
    int link;
    int console;  /* what QEMU, the file server and the guest's kernel print */
    int commands; /* sends MESSAGE_READY once; receives each command's channel and request */
    int events;   /* to the monitor */
};

_Noreturn void bridge_serve(const struct launch *launch, struct bridge_ends ends);
