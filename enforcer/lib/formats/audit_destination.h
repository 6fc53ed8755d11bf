/*
 * This module reads the value of `--audit`. The audit service calls it to open the destination, and
 * the planner to keep the workload away from it; neither has privilege.
 */
#pragma once

enum destination_kind {
    DESTINATION_FILE,
    DESTINATION_DESCRIPTOR, /* a pipe or a socket that the launcher has open */
    DESTINATION_PIPE,
    DESTINATION_SOCKET,
    DESTINATION_SYSLOG,
    DESTINATION_JOURNAL,
};

struct destination {
    enum destination_kind kind;
    const char *spelling; /* the whole value */
    const char *path;     /* for a descriptor, its number */
};

/* Any text is some destination. The result points into `spelling`. */
struct destination destination_parse(const char *spelling);
