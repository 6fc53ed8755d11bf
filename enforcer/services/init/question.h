#pragma once

#include "enforcer/services/init/start.h"

/* Returns a file that holds the request for `--approver`: one line of JSON. The caller owns it. */
int question_write(const struct policy *policy, const struct start *start);
