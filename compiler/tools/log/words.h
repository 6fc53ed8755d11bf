/*
 * These functions put a record's parts into words. The results live in the arena, and are safe on a
 * terminal.
 */
#pragma once

#include "compiler/base/arena.h"
#include "compiler/base/log/log_reader.h"
#include "compiler/front/values/quantity.h"

/* Quoted as for a shell where needed, so that it cannot pass for the text around it. */
const char *words_quoted(struct arena *arena, const char *text);
const char *words_command(struct arena *arena, const struct value *record, const char *key);

/* What the record is about: a file, a host and port, a call, a limit. */
const char *words_subject(struct arena *arena, const struct value *record);
/* The cause and the rule; "" if there is neither. */
const char *words_reason(struct arena *arena, const struct value *record);
/* Of an answer record: what it was, and who gave it. */
const char *words_answer(struct arena *arena, const struct value *record);
/* Of an exit record. */
const char *words_ending(struct arena *arena, const struct value *record);

/* Rounded, for reading. */
const char *words_amount(struct arena *arena, enum quantity_kind kind, uint64_t value);

const char *words_labels(struct arena *arena, const struct value *record);

/* The whole record on one line: without its time and its run, and with them. */
const char *words_action(struct arena *arena, const struct value *record);
const char *words_record(struct arena *arena, const struct value *record);
