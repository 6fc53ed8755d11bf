/*
 * This file prints a comparison. Text and Markdown have the same words in two layouts, and JSON is
 * for tools.
 */
#include <string.h>

#include "compiler/base/json_output.h"
#include "compiler/base/text.h"
#include "compiler/front/values/identifier.h"
#include "compiler/review/diff/diff_report.h"
#include "enforcer/lib/formats/json.h"

enum {
    MOST_ROWS = 100 /* of a table; a pull request's comment has a limit on its size */
};

static const struct {
    const char *title;
    const char *counted;
    char mark;
} sections[EFFECTS] = {
    [EFFECT_WIDER] = {"Wider", "wider", '+'},
    [EFFECT_UNPROVEN] = {"Not proved", "not proved", '?'},
    [EFFECT_FLAGGED] = {"Flagged for review", "flagged", '!'},
    [EFFECT_NARROWER] = {"Narrower", "narrower", '-'},
    [EFFECT_NEUTRAL] = {"Other changes", "other", '~'},
};

static const char *const answers[] = {
    [DIFF_NO_WIDER] = "No wider",
    [DIFF_WIDER] = "Wider",
    [DIFF_UNPROVEN] = "Cannot prove that it is no wider",
};

static const char *summary(const struct diff_report *report)
{
    struct buffer text = {.arena = report->arena};
    for (enum effect effect = 0; effect < EFFECTS; effect++) {
        const size_t count = report->comparison->counts[effect];
        if (count > 0)
            buffer_add(&text,
                       arena_format(report->arena, "%s%zu %s", text.bytes.count > 0 ? ", " : "",
                                    count, sections[effect].counted));
    }
    return text.bytes.count > 0 ? buffer_text(&text) : "no difference was found";
}

/* NULL if any usual launch shows the difference. */
static const char *launch_of(struct arena *arena, const struct witness *witness)
{
    struct buffer text = {.arena = arena};
    if (witness->home != NULL)
        buffer_add(&text, arena_format(arena, " HOME=%s", word_spelling(arena, witness->home)));
    FOR_EACH(set, witness->sets)
        buffer_add(&text, arena_format(arena, " --set %s", word_spelling(arena, *set)));
    return witness->special && text.bytes.count > 0 ? buffer_text(&text) + 1 : NULL;
}

/* How a layout makes the user's text harmless. */
typedef const char *quoter(struct arena *arena, const char *text);

static const char *cite(struct arena *arena, const struct policy *policy, origin_id origin,
                        quoter *quote)
{
    const struct origin *place = &policy->origins.items[origin];
    if (origin == ORIGIN_BASELINE)
        return "no rule";
    const char *rule = policy_text(policy, place->rule);
    const char *reason = policy_text(policy, place->reason);
    if (*reason != '\0')
        rule = arena_format(arena, "%s because %s", rule, word_quoted(arena, reason));
    const char *where = arena_format(arena, "%s:%u", policy_text(policy, place->file), place->line);
    return arena_format(arena, "%s (%s)", quote(arena, rule), quote(arena, where));
}

static void print_finding(const struct diff_report *report, const struct finding *finding,
                          FILE *out)
{
    struct arena *arena = report->arena;
    const char *launch = launch_of(arena, &finding->witness);
    (void)fprintf(out, "  %c %s\n", sections[finding->effect].mark, shown(arena, finding->subject));
    if (launch != NULL)
        (void)fprintf(out, "      with: %s\n", shown(arena, launch));
    (void)fprintf(out, "      %s: %s\n", report->old_label,
                  cite(arena, &report->comparison->old->policy, finding->old_rule, shown));
    (void)fprintf(out, "      %s: %s\n", report->new_label,
                  cite(arena, &report->comparison->new->policy, finding->new_rule, shown));
    if (finding->note != NULL)
        (void)fprintf(out, "      note: %s\n", finding->note);
}

void diff_print_text(const struct diff_report *report, FILE *out)
{
    const struct comparison *comparison = report->comparison;
    for (enum effect effect = 0; effect < EFFECTS; effect++) {
        if (comparison->counts[effect] == 0)
            continue;
        (void)fprintf(out, "%s\n", sections[effect].title);
        FOR_EACH(finding, comparison->findings)
            if (finding->effect == effect)
                print_finding(report, finding, out);
        (void)fputc('\n', out);
    }
    (void)fprintf(out, "%s: %s.\n", answers[diff_answer(comparison)], summary(report));
}

/*
 * A code span, so that no text becomes a link, a mention or HTML. What could end the span or the
 * table's cell is written as an escape, like a control character.
 */
static const char *code(struct arena *arena, const char *text)
{
    struct buffer span = {.arena = arena};
    buffer_add(&span, "`");
    for (const char *at = shown(arena, text); *at != '\0'; at++)
        if (*at == '`' || *at == '|')
            buffer_add(&span, arena_format(arena, "\\x%02x", *at));
        else
            buffer_add_bytes(&span, at, 1);
    buffer_add(&span, "`");
    return buffer_text(&span);
}

static void print_row(const struct diff_report *report, const struct finding *finding, FILE *out)
{
    struct arena *arena = report->arena;
    const char *launch = launch_of(arena, &finding->witness);
    (void)fprintf(out, "| %s", code(arena, finding->subject));
    if (launch != NULL)
        (void)fprintf(out, " with %s", code(arena, launch));
    if (finding->note != NULL)
        (void)fprintf(out, "<br>%s", finding->note);
    (void)fprintf(out, " | %s | %s |\n",
                  cite(arena, &report->comparison->old->policy, finding->old_rule, code),
                  cite(arena, &report->comparison->new->policy, finding->new_rule, code));
}

void diff_print_markdown(const struct diff_report *report, FILE *out)
{
    const struct comparison *comparison = report->comparison;
    (void)fprintf(out, "**%s:** %s.\n", answers[diff_answer(comparison)], summary(report));
    for (enum effect effect = 0; effect < EFFECTS; effect++) {
        if (comparison->counts[effect] == 0)
            continue;
        (void)fprintf(out, "\n### %s\n\n| Request or setting | Old | New |\n|---|---|---|\n",
                      sections[effect].title);
        size_t rows = 0;
        FOR_EACH(finding, comparison->findings)
            if (finding->effect == effect && rows++ < MOST_ROWS)
                print_row(report, finding, out);
        if (rows > MOST_ROWS)
            (void)fprintf(out, "\n**%zu more are not shown.** `ambit diff` lists them all.\n",
                          rows - MOST_ROWS);
    }
}

static json_t *json_phrase(phrase words)
{
    json_t *array = json_array();
    FOR_EACH(word, words)
        json_array_append_new(array, json_text(*word));
    return array;
}

static json_t *json_optional(const char *text)
{
    return text != NULL ? json_text(text) : json_null();
}

static json_t *json_finding(const struct comparison *comparison, const struct finding *finding)
{
    const struct witness *witness = &finding->witness;
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "area", finding->area, "subject",
                     json_text(finding->subject), "request",
                     witness->words.count > 0 ? json_phrase(witness->words) : json_null(), "set",
                     json_phrase(witness->sets), "home", json_optional(witness->home), "old",
                     json_rule(&comparison->old->policy, finding->old_rule), "new",
                     json_rule(&comparison->new->policy, finding->new_rule), "note",
                     json_optional(finding->note));
}

void diff_print_json(const struct diff_report *report, FILE *out)
{
    static const char *const answer_ids[] = {
        [DIFF_NO_WIDER] = "no-wider", [DIFF_WIDER] = "wider", [DIFF_UNPROVEN] = "cannot-prove"};
    static const char *const keys[EFFECTS] = {"wider", "unproven", "flagged", "narrower", "other"};
    const struct comparison *comparison = report->comparison;
    json_t *root = json_pack("{s:s}", "answer", answer_ids[diff_answer(comparison)]);
    for (enum effect effect = 0; effect < EFFECTS; effect++) {
        json_t *list = json_array();
        FOR_EACH(finding, comparison->findings)
            /* Tools that know only `other` must not miss a flagged change. */
            if (finding->effect == effect ||
                (finding->effect == EFFECT_FLAGGED && effect == EFFECT_NEUTRAL))
                json_array_append_new(list, json_finding(comparison, finding));
        json_object_set_new(root, keys[effect], list);
    }
    print_document(root, out);
}
