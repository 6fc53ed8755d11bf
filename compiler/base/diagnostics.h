/*
 * A diagnostic is an error or a warning with its place in the source. Every stage adds to one list
 * and goes on.
 */
#pragma once

#include "compiler/base/arena.h"
#include "compiler/base/source.h"
#include "enforcer/lib/bundle/rules.h"

/* Of errors, and of warnings. Any more are counted but not kept. */
enum {
    MAX_DIAGNOSTICS = 1000
};

/* What is wrong, before anybody knows where. The texts may hold any of the user's bytes. */
struct problem {
    const char *message;
    const char *hint; /* how to put it right, or NULL */
};

struct warning_kind {
    const char *id; /* stable: users filter on it */
    const char *summary;
};

struct diagnostic {
    struct span span;
    struct problem problem;
    const struct warning_kind *warning; /* NULL for an error */
};

struct diagnostics {
    struct arena *arena;
    TABLE(struct diagnostic) list;
    size_t errors;
    size_t warnings;
};

const struct problem *problem_new(struct arena *arena, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4), returns_nonnull));

/* The message and the hint in one line. */
const char *problem_text(struct arena *arena, const struct problem *problem);

void diagnostics_add(struct diagnostics *diagnostics, struct span span,
                     const struct problem *problem, const struct warning_kind *warning);

#define ERROR_AT(diagnostics, span, hint, ...)                                                     \
    diagnostics_add(diagnostics, span, problem_new((diagnostics)->arena, hint, __VA_ARGS__), NULL)

/* Puts the list in reading order. */
void diagnostics_sort(struct diagnostics *diagnostics);

/* The place for an error about a file whose text is not at hand. */
struct span span_of_file(struct arena *arena, const char *path);
