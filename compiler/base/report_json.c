/*
 * This file prints diagnostics as JSON and as SARIF. Every string goes through `shown`, so it is
 * valid UTF-8 and safe for whatever prints it next.
 */
#include "compiler/base/diagnostics_report.h"

#include <ctype.h>
#include <string.h>

#include "compiler/base/json_output.h"
#include "compiler/base/text.h"

#define ERROR_ID "invalid-policy"

static const char *severity_of(const struct diagnostic *diagnostic)
{
    return diagnostic->warning != NULL ? "warning" : "error";
}

static const char *id_of(const struct diagnostic *diagnostic)
{
    return diagnostic->warning != NULL ? diagnostic->warning->id : ERROR_ID;
}

/* The column after the span, or after its first line. */
static int end_column(struct span span)
{
    const char *text = span.source->text + span.offset;
    int column = (int)span.column;
    for (uint32_t i = 0; i < span.length && text[i] != '\n' && !has_prefix(text + i, "\r\n"); i++)
        column += starts_character(text[i]);
    return column;
}

static json_t *plain_diagnostic(struct arena *arena, const struct diagnostic *diagnostic)
{
    const struct span span = diagnostic->span;
    const char *hint = diagnostic->problem.hint;
    return json_pack("{ss ss ss si si si ss ss?}", "severity", severity_of(diagnostic), "id",
                     id_of(diagnostic), "file", shown(arena, span.source->path), "line",
                     (int)span.line, "column", (int)span.column, "end_column", end_column(span),
                     "message", shown(arena, diagnostic->problem.message), "hint",
                     hint != NULL ? shown(arena, hint) : NULL);
}

void report_json(const struct diagnostics *diagnostics, FILE *out)
{
    json_t *list = json_array();
    FOR_EACH(diagnostic, diagnostics->list)
        json_array_append_new(list, plain_diagnostic(diagnostics->arena, diagnostic));
    print_document(json_pack("{sI sI so}", "errors", (json_int_t)diagnostics->errors, "warnings",
                             (json_int_t)diagnostics->warnings, "diagnostics", list),
                   out);
}

static const char *uri_of(struct arena *arena, const char *path)
{
    struct buffer uri = {.arena = arena};
    buffer_add(&uri, path[0] == '/' ? "file://" : "");
    for (; *path != '\0'; path++)
        if (isalnum((unsigned char)*path) || strchr("/-._~", *path) != NULL)
            buffer_add_bytes(&uri, path, 1);
        else
            buffer_add(&uri, arena_format(arena, "%%%02X", (unsigned char)*path));
    return buffer_text(&uri);
}

/* In a SARIF message, `[text](target)` is a link and braces mark a placeholder. */
static const char *sarif_message(struct arena *arena, const struct problem *problem)
{
    struct buffer message = {.arena = arena};
    for (const char *text = shown(arena, problem_text(arena, problem)); *text != '\0'; text++) {
        if (*text == '[' || *text == ']')
            buffer_add(&message, "\\");
        if (*text == '{' || *text == '}')
            buffer_add_bytes(&message, text, 1);
        buffer_add_bytes(&message, text, 1);
    }
    return buffer_text(&message);
}

static json_t *sarif_result(struct arena *arena, const struct diagnostic *diagnostic)
{
    const struct span span = diagnostic->span;
    json_t *region = span.line == 0
                         ? NULL
                         : json_pack("{si si si}", "startLine", (int)span.line, "startColumn",
                                     (int)span.column, "endColumn", end_column(span));
    json_t *location = json_pack("{s{s{ss} so*}}", "physicalLocation", "artifactLocation", "uri",
                                 uri_of(arena, span.source->path), "region", region);
    return json_pack("{ss ss s{ss} s[o]}", "ruleId", id_of(diagnostic), "level",
                     severity_of(diagnostic), "message", "text",
                     sarif_message(arena, &diagnostic->problem), "locations", location);
}

/* One entry for each id that occurs. */
static json_t *sarif_rules(const struct diagnostics *diagnostics)
{
    json_t *rules = json_array();
    json_t *seen = json_object();
    FOR_EACH(diagnostic, diagnostics->list) {
        const struct warning_kind *warning = diagnostic->warning;
        if (json_object_get(seen, id_of(diagnostic)) != NULL)
            continue;
        json_object_set_new(seen, id_of(diagnostic), json_true());
        json_array_append_new(
            rules, json_pack("{ss s{ss}}", "id", id_of(diagnostic), "shortDescription", "text",
                             warning != NULL ? warning->summary : "The policy does not compile"));
    }
    json_decref(seen);
    return rules;
}

void report_sarif(const struct diagnostics *diagnostics, FILE *out)
{
    json_t *results = json_array();
    FOR_EACH(diagnostic, diagnostics->list)
        json_array_append_new(results, sarif_result(diagnostics->arena, diagnostic));
    json_t *tool = json_pack("{s{ss ss so}}", "driver", "name", "ambit", "version", AMBIT_VERSION,
                             "rules", sarif_rules(diagnostics));
    print_document(json_pack("{ss s[{so ss so}]}", "version", "2.1.0", "runs", "tool", tool,
                             "columnKind", "unicodeCodePoints", "results", results),
                   out);
}
