/* This file collects errors and warnings, and sorts them into reading order. */
#include "compiler/base/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/order.h"

enum {
    MAX_MESSAGE = 1024
};

const struct problem *problem_new(struct arena *arena, const char *hint, const char *format, ...)
{
    char message[MAX_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    struct problem *problem = arena_alloc(arena, 1, sizeof(*problem));
    problem->message = arena_format(arena, "%s%s", message, length >= MAX_MESSAGE ? "..." : "");
    problem->hint = hint;
    return problem;
}

const char *problem_text(struct arena *arena, const struct problem *problem)
{
    return problem->hint == NULL ? problem->message
                                 : arena_format(arena, "%s; %s", problem->message, problem->hint);
}

void diagnostics_add(struct diagnostics *diagnostics, struct span span,
                     const struct problem *problem, const struct warning_kind *warning)
{
    size_t *count = warning == NULL ? &diagnostics->errors : &diagnostics->warnings;
    if (++*count <= MAX_DIAGNOSTICS)
        *APPEND(diagnostics->arena, diagnostics->list) =
            (struct diagnostic){span, *problem, warning};
}

static int compare_places(const void *left, const void *right)
{
    const struct diagnostic *a = left;
    const struct diagnostic *b = right;
    return FIRST_ORDER(ORDER(a->span.source->order, b->span.source->order),
                       ORDER(a->span.offset, b->span.offset),
                       strcmp(a->problem.message, b->problem.message));
}

void diagnostics_sort(struct diagnostics *diagnostics)
{
    if (diagnostics->list.count > 0)
        qsort((void *)diagnostics->list.items, diagnostics->list.count, sizeof(struct diagnostic),
              compare_places);
}

struct span span_of_file(struct arena *arena, const char *path)
{
    struct source *source = arena_alloc(arena, 1, sizeof(*source));
    source->path = source->name = arena_copy(arena, path, strlen(path));
    source->text = "";
    return (struct span){.source = source};
}
