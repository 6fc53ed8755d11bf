/*
 * This module keeps the values of passed variables, and the proxy's password, out of the workload's
 * text. The monitor and the audit service call it, without privilege.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/services/common/report.h"

struct secret {
    const char *value;
    size_t length;
    const char *label; /* stands in its place */
    bool takes_string; /* the label replaces the whole string that holds the value */
    bool is_known;     /* to the workload; if not, matching its start would let it be guessed */
};

typedef LIST(struct secret) secret_list;

secret_list secrets_collect(const struct launch *launch);

/* Points the report at a concealed copy of its text, and returns that copy, for `free`. */
char *secrets_conceal(const secret_list *secrets, struct report *report);
