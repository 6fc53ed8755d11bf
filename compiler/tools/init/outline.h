/*
 * An outline is the policy that `ambit init` is writing, with what is known of the project and the
 * user. Everything in it lives in the arena.
 */
#pragma once

#include "compiler/base/text.h"

enum language {
    LANGUAGE_PYTHON = 1 << 0,
    LANGUAGE_NODE = 1 << 1,
    LANGUAGE_RUST = 1 << 2,
    LANGUAGE_GO = 1 << 3,
    LANGUAGE_JAVA = 1 << 4,
    LANGUAGE_C = 1 << 5,
};

struct outline {
    struct arena *arena;
    const char *home;      /* free of symlinks, as is the next */
    const char *workspace; /* the working directory */
    unsigned languages;    /* those that the project uses, and whose toolchain is installed */
    unsigned registries;   /* the languages whose packages may be downloaded */
    text_list commands;    /* names whose installations the policy must show */
    text_list lines;
    text_list notes; /* what the user may still have to do; each is a comment in the policy too */
};

/* Adds one line of the policy, unless it is there already. */
void outline_add(struct outline *outline, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds an empty line and, unless it is NULL, a comment. A section that stays empty is left out. */
void outline_section(struct outline *outline, const char *comment);
/* Takes any text. */
void outline_note(struct outline *outline, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/*
 * A host's path as a word of a rule, from `$workspace` or `~` where it can be. Returns NULL, and
 * adds a note, if the language cannot spell it.
 */
const char *outline_path(struct outline *outline, const char *path);
/* Adds `KEYWORD PATH`, if the path exists. */
void outline_add_path(struct outline *outline, const char *keyword, const char *path);

const char *outline_text(const struct outline *outline);

bool list_has(const text_list *list, const char *text);
/* The launcher's variable, or NULL if it is unset or empty. */
const char *variable_value(const char *name);
/* The path with no symlink in it, or NULL if it does not exist. */
const char *real_path(struct arena *arena, const char *path);
/* Whether a file in the directory matches one of these glob(3) patterns, which spaces separate. */
bool directory_has(struct arena *arena, const char *directory, const char *patterns);
