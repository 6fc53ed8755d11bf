/*
 * This header defines what `ambit ps`, `approve` and `stop` say to a run's monitor. Neither side
 * has privilege.
 *
 * Each run listens on the abstract SOCK_SEQPACKET socket `ambit/UID/NAME`, where UID is its
 * caller's. The monitor serves that user and root. A workload cannot connect: it has a network
 * namespace of its own, or else Landlock or seccomp keeps it from abstract sockets. Anyone can bind
 * such a name, so a client checks who listens.
 *
 * A client sends one `struct run_request` at a time, and gets one byte back, which is 1 if the
 * request was carried out. The byte for RUN_STATUS brings a file with the JSON of docs/formats.md.
 * The two may be of different releases, so the record and its numbers never change.
 */
#pragma once

#include <string.h>

#include "enforcer/lib/base/launch.h"

static inline bool is_run_name(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return *name != '\0' && *name != '-' && strlen(name) <= RUN_NAME_MAX &&
           name[strspn(name, allowed)] == '\0';
}

enum run_request_kind {
    RUN_STATUS = 0,
    RUN_ANSWER_NO = 1,
    RUN_ANSWER_ONCE = 2,
    RUN_ANSWER_FOR_RUN = 3,
    RUN_TERMINATE = 4,
    RUN_KILL = 5,
};

struct run_request {
    uint64_t kind;
    uint64_t question; /* the id of the one that is answered */
};
