/* Answers, for people and for tools. Every text is made printable first. */
#pragma once

#include "compiler/base/json.h"
#include "compiler/explain/answer.h"

/* One indented line: a label, and a text. */
void print_detail(struct arena *arena, const char *label, const char *text, FILE *out);

/* The file, the rule with its reason and `use` chain, the notes and the remedy. */
void print_answer(const struct answer *answer, FILE *out);
json_t *answer_json(const struct answer *answer, const char *request);

/* What a launch on this host would miss. */
void print_lacks(const struct scene *scene, FILE *out);
