/*
 * What the planner tells the clean-up while it watches the covers, so that only the workload's
 * files are quarantined. Each note is one packet on the channel that carried the plan: this
 * structure, and then a path with its NUL.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

enum cover_note_kind {
    NOTE_HOSTS_FILE,     /* `file` is the host's, wherever it lies at the end */
    NOTE_WORKLOADS_FILE, /* it is not after all */
    NOTE_UNCOVERED,      /* the path, which was protected at launch, may hold the workload's file */
    NOTE_COVERED,        /* it holds the host's again */
};

struct cover_note {
    uint32_t kind;
    origin_id origin;
    uint64_t file; /* see lib/host/file_id.h */
};

enum {
    NOTE_MAX_SIZE = 64 << 10
};
