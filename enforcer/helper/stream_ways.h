/* How the standard streams of this process reach the workload. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* All but the direct ones are relayed. */
enum stream_way {
    STREAM_DIRECT,
    STREAM_TERMINAL,
    STREAM_PIPE
};

struct stream_ways {
    enum stream_way of[3];
    bool interactive; /* the launcher's terminal goes raw, and the sandbox's own does the editing */
};

struct stream_needs {
    uid_t workload;
    bool counted;     /* by `limit output` */
    bool rules_fixed; /* it is too late for a Landlock rule, so nothing with a path can be reopened
                       */
};

/* Decides for the terminals alone, and changes nothing. */
struct stream_ways ways_of_terminals(void);

/* Call as the caller, since it opens the caller's own pipes up. Fails on a directory. */
struct stream_ways ways_choose(struct stream_needs needs);
