/* These functions judge an `expect` rule, for `ambit test` and for a boundary. */
#pragma once

#include <stdio.h>

#include "compiler/review/explain/request_answer.h"

/* The verdict that the rule spells. */
enum verdict expectation_verdict(const struct expectation *expectation);
/* The verdict that meets it. What a guard asks about meets both `expect ask` and `expect deny`. */
enum verdict expectation_met_by(const struct expectation *expectation, const struct answer *answer);

/* One line, and if it does not hold, the reasons. */
void expectation_print(const struct expectation *expectation, const struct answer *answer,
                       bool holds, FILE *out);

/* Puts a boundary's expectations to a policy, and prints those that fail. Returns a status. */
int expectations_impose(struct arena *arena, const struct compilation *boundary, const char *path,
                        const struct compilation *policy, FILE *out);
