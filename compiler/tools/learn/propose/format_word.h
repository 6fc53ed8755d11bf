/* These functions are the only ways by which a name that the job chose gets into a policy. */
#pragma once

#include "compiler/tools/learn/propose/proposal.h"

/* One word that means exactly this text; NULL if the language has none. */
const char *format_rule_word(struct arena *arena, const char *text);

/* The path beneath the deepest parameter, or `~`, that holds it. For comments only. */
const char *format_short_path(const struct proposal *proposal, const char *path);
/* The same as a word for a rule, or NULL. */
const char *format_rule_path(const struct proposal *proposal, const char *path);

/* Printable ASCII on one line, with `\xNN` for any other byte. */
const char *format_comment(struct arena *arena, const char *text);
