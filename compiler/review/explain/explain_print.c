/* This file prints an answer with its rule, notes and remedy, as text or as JSON. */
#include "compiler/review/explain/explain_print.h"

#include "compiler/base/text.h"

void print_detail(struct arena *arena, const char *label, const char *text, FILE *out)
{
    (void)fprintf(out, "  %-8s %s\n", label, shown(arena, text));
}

static void print_chain(struct arena *arena, const struct policy *policy, origin_id id, FILE *out)
{
    if (id == ORIGIN_BASELINE)
        print_detail(arena, "rule", "the baseline", out);
    for (const char *label = "rule"; id != ORIGIN_BASELINE; label = "through") {
        const struct origin *origin = &policy->origins.items[id];
        const char *reason = policy_text(policy, origin->reason);
        print_detail(arena, label,
                     arena_format(arena, "%s  (%s:%u)", policy_text(policy, origin->rule),
                                  policy_text(policy, origin->file), origin->line),
                     out);
        if (*reason != '\0')
            print_detail(arena, "because", reason, out);
        id = origin->used_by;
    }
}

void print_answer(const struct answer *answer, FILE *out)
{
    struct arena *arena = answer->host_view->arena;
    if (answer->resolved.path != NULL)
        print_detail(arena, "file", host_view_name(answer->host_view, answer->resolved.path), out);
    if (answer->has_rule)
        print_chain(arena, answer->host_view->policy, answer->origin, out);
    else if (answer->verdict == VERDICT_DENY)
        print_detail(arena, "rule", "none allows it", out);
    FOR_EACH(note, answer->notes)
        print_detail(arena, "note", *note, out);
    if (answer->remedy != NULL)
        print_detail(arena, "to allow", answer->remedy, out);
}

json_t *answer_json(const struct answer *answer, const char *request)
{
    struct arena *arena = answer->host_view->arena;
    const char *path = answer->resolved.path;
    const char *file = path != NULL ? host_view_name(answer->host_view, path) : NULL;
    return json_pack(
        "{ss ss ss? so? so ss?}", "request", shown(arena, request), "verdict",
        verdict_name(answer->verdict), "file", file != NULL ? shown(arena, file) : NULL, "rule",
        answer->has_rule ? origin_json(arena, answer->host_view->policy, answer->origin) : NULL,
        "notes", texts_json(arena, answer->notes), "remedy",
        answer->remedy != NULL ? shown(arena, answer->remedy) : NULL);
}

void print_missing(const struct host_view *host_view, FILE *out)
{
    if (host_view->missing.count > 0)
        (void)fputs("A launch on this host would be refused:\n", out);
    FOR_EACH(lack, host_view->missing)
        (void)fprintf(out, "  %s\n", shown(host_view->arena, *lack));
}
