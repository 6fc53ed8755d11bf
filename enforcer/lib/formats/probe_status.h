/*
 * `ambit-run --probe` answers `ambit test --live` with one of these exit statuses. Init's probes
 * give them, with the workload's rights.
 */
#pragma once

#include <signal.h>

#include "enforcer/lib/base/fail.h"

/* A status between PROBE_ALLOWED and PROBE_OTHER_FILE is the errno of a refusal. */
enum probe_status {
    PROBE_ALLOWED = 0,
    PROBE_OTHER_FILE = 120, /* it is not the host's file; for `scratch`, it is */
    PROBE_NO_NAME = 121,    /* the sandbox's resolver does not know the name */
    PROBE_UNDECIDED = 122,
    PROBE_STARTED = STATUS_SIGNAL + SIGSEGV, /* `run` is allowed: see probe_run */
};
