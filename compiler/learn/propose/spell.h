/* The only ways by which a name that the job chose gets into a policy. */
#pragma once

#include "compiler/learn/propose/proposal.h"

/* One word that means exactly this text; NULL if the language has none. */
const char *spell_word(struct arena *arena, const char *text);

/* The path beneath the deepest parameter, or `~`, that holds it. For comments only. */
const char *spell_short(const struct proposal *proposal, const char *path);
/* The same as a word for a rule, or NULL. */
const char *spell_path(const struct proposal *proposal, const char *path);

/* Printable ASCII on one line, with `\xNN` for any other byte. */
const char *spell_comment(struct arena *arena, const char *text);
