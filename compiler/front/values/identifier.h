/*
 * These functions check the names of variables and system calls, and write a word as a rule needs
 * it.
 */
#pragma once

#include "compiler/base/diagnostics.h"

/* These return NULL, or what is wrong. */
const struct problem *variable_name_check(struct arena *arena, const char *text);
/* Takes a system call or an `@group`, and gives it in lower case. */
const struct problem *syscall_name_parse(struct arena *arena, const char *text, const char **name);

/* In double quotes; `word_spelling` only where the lexer would need them. */
const char *word_quoted(struct arena *arena, const char *text);
const char *word_spelling(struct arena *arena, const char *text);

/*
 * The same for a word that no policy had, such as a file's name, in a rule that is proposed.
 * Returns NULL if it has a character that no rule may hold.
 */
const char *word_proposed(struct arena *arena, const char *text);
