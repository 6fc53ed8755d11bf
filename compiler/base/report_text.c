/* This file prints each diagnostic for a terminal, with its source line, a caret and the hint. */
#include "compiler/base/diagnostics_report.h"

#include <string.h>
#include <sys/param.h>
#include <uniwidth.h>

#include "compiler/base/text.h"
#include "enforcer/lib/base/printable.h"

/* How many bytes of a long line are shown before the caret, and from it on. */
enum {
    BEFORE = 100,
    AFTER = 120
};

static const char *excerpt(struct arena *arena, const char *start, const char *end)
{
    char *text = arena_copy(arena, start, (size_t)(end - start));
    for (char *tab = text; (tab = strchr(tab, '\t')) != NULL;)
        *tab = ' ';
    return shown(arena, text);
}

static int display_width(const char *text)
{
    int width = 0;
    while (*text != '\0') {
        uint32_t character = 0;
        const size_t length = utf8_decode(text, &character);
        width += MAX(uc_width(character, "UTF-8"), 0);
        text += MAX(length, 1);
    }
    return width;
}

static const char *excerpt_start(struct span span)
{
    const char *text = span.source->text;
    const char *caret = text + span.offset;
    const char *start = caret;
    for (uint32_t column = span.column; column > 1 && start > text && caret - start < BEFORE;)
        column -= starts_character(*--start);
    while (start < caret && !starts_character(*start))
        start++;
    return start;
}

static const char *excerpt_end(const char *caret)
{
    const char *end = caret;
    while (*end != '\0' && *end != '\n' && !has_prefix(end, "\r\n") && end - caret < AFTER)
        end++;
    while (end > caret && end - caret == AFTER && !starts_character(*end))
        end--;
    return end;
}

static void print_source(struct arena *arena, struct span span, FILE *out)
{
    const char *caret = span.source->text + span.offset;
    const char *end = excerpt_end(caret);
    const char *before = excerpt(arena, excerpt_start(span), caret);
    const int marked = display_width(excerpt(arena, caret, MIN(end, caret + span.length)));
    (void)fprintf(out, "%5u | %s%s\n", span.line, before, excerpt(arena, caret, end));
    (void)fprintf(out, "      | %*s^", display_width(before), "");
    for (int i = 1; i < marked; i++)
        (void)fputc('~', out);
    (void)fputc('\n', out);
}

static void print_diagnostic(struct arena *arena, const struct diagnostic *diagnostic, FILE *out)
{
    const struct span span = diagnostic->span;
    const struct warning_kind *warning = diagnostic->warning;
    (void)fprintf(out, "%s%s: %s: %s%s\n", shown(arena, span.source->path),
                  span.line > 0 ? arena_format(arena, ":%u:%u", span.line, span.column) : "",
                  warning != NULL ? "warning" : "error", shown(arena, diagnostic->problem.message),
                  warning != NULL ? arena_format(arena, " [%s]", warning->id) : "");
    if (span.line > 0 && span.source->size > 0)
        print_source(arena, span, out);
    if (diagnostic->problem.hint != NULL)
        (void)fprintf(out, "      hint: %s\n", shown(arena, diagnostic->problem.hint));
}

void report_text(const struct diagnostics *diagnostics, FILE *out)
{
    FOR_EACH(diagnostic, diagnostics->list)
        print_diagnostic(diagnostics->arena, diagnostic, out);
    const size_t omitted = diagnostics->errors + diagnostics->warnings - diagnostics->list.count;
    if (omitted > 0)
        (void)fprintf(out, "ambit: %zu more are not shown\n", omitted);
}

/* A compilation has warnings only if it has no error. */
void report_errors(const struct diagnostics *diagnostics, FILE *out)
{
    if (diagnostics->errors > 0)
        report_text(diagnostics, out);
}
