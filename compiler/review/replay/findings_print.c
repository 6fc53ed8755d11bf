/* This file prints a replay's findings as text, as Markdown or as JSON. */
#include <inttypes.h>
#include <string.h>

#include "compiler/base/json_output.h"
#include "compiler/review/replay/findings.h"

enum {
    MOST_ROWS = 25
};

static const char *const kind_names[FINDING_KINDS][2] = {
    [FINDING_REFUSED] = {"Would now be refused", "refused"},
    [FINDING_ASKED] = {"Would now wait for a person", "asked"},
    [FINDING_ALLOWED] = {"Was refused, and would now be allowed", "allowed"},
    [FINDING_UNUSED] = {"Grants that no run used", "unused"},
    [FINDING_UNKNOWN] = {"What the logs could not show", "unknown"},
};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static const char *as_code(const struct replay_report *report, const char *text)
{
    struct arena *arena = report->findings->arena;
    return report->format == REPORT_MARKDOWN ? markdown_code(arena, text) : shown(arena, text);
}

static const char *place_of(const struct replay_report *report, origin_id id)
{
    const struct origin *origin = &report->policy->origins.items[id];
    return as_code(report, arena_format(report->findings->arena, "%s:%u",
                                        policy_text(report->policy, origin->file), origin->line));
}

static const char *quoted_rule(const struct replay_report *report, const char *rule)
{
    const char *code = as_code(report, rule);
    return report->format == REPORT_TEXT ? arena_format(report->findings->arena, "`%s`", code)
                                         : code;
}

static const char *reason_of(const struct replay_report *report, const struct finding *finding)
{
    struct arena *arena = report->findings->arena;
    const struct policy *policy = report->policy;
    if (finding->origin != ORIGIN_BASELINE)
        return arena_format(
            arena, "by %s (%s)",
            quoted_rule(report, policy_text(policy, policy->origins.items[finding->origin].rule)),
            place_of(report, finding->origin));
    return finding->remedy == NULL
               ? "no rule allows it"
               : arena_format(arena, "%s would allow it", quoted_rule(report, finding->remedy));
}

static void print_finding(const struct replay_report *report, enum finding_kind kind,
                          const struct finding *finding, FILE *out)
{
    const bool is_markdown = report->format == REPORT_MARKDOWN;
    (void)fputs(is_markdown ? "- " : "  ", out);
    if (kind == FINDING_UNUSED) {
        (void)fprintf(out, "%s (%s)\n", as_code(report, finding->action),
                      place_of(report, finding->origin));
    } else if (kind == FINDING_UNKNOWN) { /* whose sentences hold no text from a log */
        (void)fputs(finding->action, out);
        if (finding->origin != ORIGIN_BASELINE)
            (void)fprintf(out, ", %s", reason_of(report, finding) + strlen("by "));
        if (finding->count > 0)
            (void)fprintf(out, ": %" PRIu64 " time%s", finding->count, plural(finding->count));
        (void)fputs(".\n", out);
    } else {
        (void)fprintf(out, "%s%s%" PRIu64 " time%s, first in run %.8s; %s\n",
                      as_code(report, finding->action), is_markdown ? ": " : "\n      ",
                      finding->count, plural(finding->count), finding->run,
                      reason_of(report, finding));
    }
}

static void print_kind(const struct replay_report *report, enum finding_kind kind, FILE *out)
{
    const __typeof__(*report->findings->kinds) *group = &report->findings->kinds[kind];
    const bool is_markdown = report->format == REPORT_MARKDOWN;
    const char *bullet = is_markdown ? "- " : "  ";
    const size_t count = group->list.count;
    const size_t listed =
        report->all || count <= MOST_ROWS || kind == FINDING_UNKNOWN ? count : MOST_ROWS;
    if (count > 0)
        (void)fprintf(out, "\n%s%s\n%s", is_markdown ? "#### " : "", kind_names[kind][0],
                      is_markdown ? "\n" : "");
    for (size_t i = 0; i < listed; i++)
        print_finding(report, kind, &group->list.items[i], out);
    if (listed < count)
        (void)fprintf(out, "%sand %zu more; `--all` lists them\n", bullet, count - listed);
    if (group->omitted > 0)
        (void)fprintf(out, "%sand %" PRIu64 " events, too many to tell apart\n", bullet,
                      group->omitted);
}

static json_t *finding_json(const struct replay_report *report, enum finding_kind kind,
                            const struct finding *finding)
{
    struct arena *arena = report->findings->arena;
    json_t *rule = finding->origin == ORIGIN_BASELINE
                       ? json_null()
                       : origin_json(arena, report->policy, finding->origin);
    const json_int_t count = finding->count > INT64_MAX ? INT64_MAX : (json_int_t)finding->count;
    if (kind == FINDING_UNUSED)
        return rule;
    if (kind == FINDING_UNKNOWN)
        return json_pack("{ss so sI}", "text", finding->action, "rule", rule, "count", count);
    return json_pack("{ss so ss? sI ss}", "action", shown(arena, finding->action), "rule", rule,
                     "remedy", finding->remedy == NULL ? NULL : shown(arena, finding->remedy),
                     "count", count, "run", finding->run);
}

static json_t *replay_json(const struct replay_report *report)
{
    json_t *omitted = json_object();
    json_t *document =
        json_pack("{ss sI sI}", "policy", shown(report->findings->arena, report->path), "runs",
                  (json_int_t)report->runs, "records", (json_int_t)report->records);
    for (size_t kind = 0; kind < FINDING_KINDS; kind++) {
        json_t *list = json_array();
        FOR_EACH(finding, report->findings->kinds[kind].list)
            json_array_append_new(list, finding_json(report, (enum finding_kind)kind, finding));
        json_object_set_new(document, kind_names[kind][1], list);
        json_object_set_new(omitted, kind_names[kind][1],
                            json_integer((json_int_t)report->findings->kinds[kind].omitted));
    }
    json_object_set_new(document, "omitted", omitted);
    return document;
}

void replay_report_print(const struct replay_report *report, FILE *out)
{
    const size_t refused = report->findings->kinds[FINDING_REFUSED].list.count;
    if (report->format == REPORT_JSON) {
        print_document(replay_json(report), out);
        return;
    }
    (void)fprintf(out, "%sReplay of %" PRIu64 " run%s against %s: ",
                  report->format == REPORT_MARKDOWN ? "### " : "", report->runs,
                  plural(report->runs), as_code(report, report->path));
    if (refused == 0)
        (void)fputs("nothing that the logs show would be refused\n", out);
    else
        (void)fprintf(out, "%zu action%s would now be refused\n", refused, plural(refused));
    for (size_t kind = 0; kind < FINDING_KINDS; kind++)
        print_kind(report, (enum finding_kind)kind, out);
}
