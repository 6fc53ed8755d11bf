/* These functions print answers for people and for tools. Every text is made printable first. */
#pragma once

#include "compiler/base/json_output.h"
#include "compiler/review/explain/request_answer.h"

/* One indented line: a label, and a text. */
void print_detail(struct arena *arena, const char *label, const char *text, FILE *out);

/* The file, the rule with its reason and `use` chain, the notes and the remedy. */
void print_answer(const struct answer *answer, FILE *out);
json_t *answer_json(const struct answer *answer, const char *request);

/* What a launch on this host would miss. */
void print_missing(const struct host_view *host_view, FILE *out);
