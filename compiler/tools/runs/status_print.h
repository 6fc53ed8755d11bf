/* These functions put a run's status into words. All that a workload chose is quoted. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "compiler/base/arena.h"

/* What is asked for, on one line. */
const char *question_words(struct arena *arena, const json_t *question);

/* For `ambit approve`: who asks for what, and under which rule. */
void print_question(struct arena *arena, const json_t *status, const json_t *question, FILE *out);
/* For `ambit ps`. */
void print_status(struct arena *arena, const json_t *status, FILE *out);
