/* Puts the cause of a failure, and its remedy, into words. */
#pragma once

#include "enforcer/lib/base/system.h"
#include "enforcer/services/monitor/report.h"

/* Returns text for `free`; or NULL where the cause is a rule, which the caller then cites. */
char *reason_for(const struct report *report);
