/*
 * A replay puts the records of audit logs to a policy, in one pass. The enforcer's own functions
 * decide each, and the replay notes where their verdict differs from the recorded one.
 */
#pragma once

#include "compiler/base/log/log_filter.h"
#include "compiler/base/log/log_reader.h"
#include "compiler/review/replay/findings.h"
#include "compiler/review/replay/recorded_paths.h"

struct replay {
    struct host_view *host_view;
    struct log_filter filter;
    struct log_reader reader;
    struct findings findings;
    uint64_t runs;
    uint64_t records;

    /* The rest is the pass's own. */
    struct recorded_paths paths;
    json_t *running; /* the addresses of the runs that are not over, by id */
    bool *is_used;   /* for each origin; also where the logs cannot tell */
    uint64_t traced_runs;
    uint64_t runs_without_connections;
    struct arena scratch; /* emptied after each record */
};

/* Between these two, feed `replay->reader`. Afterwards `findings` is complete. */
struct replay *replay_begin(struct arena *arena, const char *path,
                            const struct compilation *compilation, struct log_filter filter);
void replay_end(struct replay *replay);
