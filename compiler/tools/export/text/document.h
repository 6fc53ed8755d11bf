/*
 * A document is JSON or YAML for another program. Unlike a report, it must carry each text
 * exactly, so one that JSON and YAML cannot hold stops the export.
 */
#pragma once

#include <jansson.h>

#include "compiler/base/text.h"

/* Like `json_pack`, but never NULL. */
json_t *pack(const char *format, ...);
json_t *pack_texts(text_list texts);
/* These take over `value`. */
void put(json_t *object, const char *key, json_t *value);
void push(json_t *array, json_t *value);

/* These release the document. */
const char *document_json(struct arena *arena, json_t *document);
/* Takes an array of objects, whose keys need no quotes. */
const char *document_yaml(struct arena *arena, json_t *documents);
