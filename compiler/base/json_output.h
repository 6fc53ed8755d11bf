/*
 * These functions build what the JSON reports have in common. Every text is made printable first.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "compiler/base/text.h"

json_t *texts_json(struct arena *arena, text_list texts);
/* A rule with its file, line, reason and `use` chain. */
json_t *origin_json(struct arena *arena, const struct policy *policy, origin_id origin);

/* Takes the document over. */
void print_document(json_t *document, FILE *out);
