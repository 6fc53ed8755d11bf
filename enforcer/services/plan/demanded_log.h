/* The audit log that /etc/ambit/audit demands of a launch through sudo. */
#pragma once

#include "enforcer/lib/base/launch.h"

/* The value for `--audit` that this text of the file gives, on the heap. A bad one fails the
 * launch. */
char *demanded_log_destination(const char *text);

/* For the planner. Fails the launch if the user has named another log, or could tamper with this.
 */
void demanded_log_check(const struct launch *launch);
