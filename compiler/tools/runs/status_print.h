/* These functions put a run's status into words. All that a workload chose is quoted. */
#pragma once

#include <stdio.h>

#include "compiler/base/log/log_value.h"

/* For `ambit approve`: who asks for what, and under which rule. */
void print_question(struct arena *arena, const struct value *status, const struct value *question,
                    FILE *out);
/* For `ambit ps`. */
void print_status(struct arena *arena, const struct value *status, FILE *out);
