/* How each service confines itself. The table in service_rights.c says what each may still do. */
#pragma once

#include "enforcer/lib/host/confinement.h"

enum {
    NOBODY_ID = 65534 /* the user and the group that root's joiner becomes */
};

enum service_kind {
    SERVICE_AUDIT,
    SERVICE_VERIFY,
    SERVICE_PREPARE,
    SERVICE_HOLD,
    SERVICE_PLANNER,
    SERVICE_INIT,
    SERVICE_CLEANUP,
    SERVICE_GIT,
    SERVICE_KEEPER,
    SERVICE_MONITOR,
    SERVICE_GATE_STARTER,
    SERVICE_CONNECT,
    SERVICE_JOINER,
    SERVICE_EXPLAIN,
    SERVICE_HELP,
    SERVICE_REPORT,
    SERVICE_BRIDGE,
    SERVICE_RELAY,
    SERVICE_KINDS
};

/* Calls that a service needs only in some runs. */
enum service_need {
    NEEDS_CHMOD = 1 << 0,
    NEEDS_TO_SERVE_JOINERS = 1 << 1,
    NEEDS_TO_KEEP_CHANGES = 1 << 2,
    NEEDS_SOCKETS = 1 << 3, /* for the gate */
    NEEDS_TO_LOOK_UP_USERS = 1 << 4,
};

/* The service's Landlock rules, to which it adds the paths of this run. */
struct file_rules service_files(enum service_kind kind);
void service_confine_files(enum service_kind kind, const struct file_rules *rules);
/* Binds the calling thread alone. A call that the filter refuses kills the service. */
void service_confine_calls(enum service_kind kind, unsigned needs);

/* Both layers, for a service that has no path and no need to add. */
void service_confine(enum service_kind kind);
