/* `ambit diff` reports what one policy or bundle allows beyond another. */
#include "compiler/back/compile.h"
#include "compiler/cli/command.h"
#include "compiler/review/diff/diff_report.h"

enum layout {
    LAYOUT_TEXT,
    LAYOUT_JSON,
    LAYOUT_MARKDOWN
};

static void (*const printers[])(const struct diff_report *report, FILE *out) = {
    [LAYOUT_TEXT] = diff_print_text,
    [LAYOUT_JSON] = diff_print_json,
    [LAYOUT_MARKDOWN] = diff_print_markdown,
};

static const enum status statuses[] = {
    [DIFF_NO_WIDER] = STATUS_YES,
    [DIFF_WIDER] = STATUS_NO,
    [DIFF_UNPROVEN] = STATUS_CANNOT_ANSWER,
};

static int compare(const struct invocation *call, char *const *paths, enum layout layout)
{
    struct arena *arena = call->arena;
    const struct compilation *old = command_policy(call, paths[0]);
    const struct compilation *new = command_policy(call, paths[1]);
    if (old == NULL || new == NULL)
        return STATUS_CANNOT_ANSWER;
    struct comparison comparison = diff_widenings(arena, &old->bundle, &new->bundle);
    diff_add_narrowings(arena, &comparison);
    printers[layout](&(struct diff_report){arena, &comparison, "old", "new"}, stdout);
    return (int)statuses[diff_answer(&comparison)];
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, LAYOUT_JSON},
        {"markdown", no_argument, NULL, LAYOUT_MARKDOWN},
        {0},
    };
    const int layout = command_format(call, options);
    if (layout == OPTION_REFUSED)
        return STATUS_CANNOT_ANSWER;
    if (call->argc - optind != 2)
        return command_misused(call, "name two policies or bundles: the old one, then the new");
    return compare(call, call->argv + optind, (enum layout)layout);
}

const struct command command_diff = {
    .name = "diff",
    .summary = "Tell whether a policy allows more than another",
    .usage = "OLD NEW [--json|--markdown]",
    .details =
        "Compares two policies or bundles by meaning. Each widening comes with a request for\n"
        "`ambit explain`, or with the setting that was loosened. The status is 0 if NEW is\n"
        "no wider, 1 if it is wider, and 2 if there is no proof either way.\n\n"
        "  --json      for tools\n"
        "  --markdown  for a pull request\n",
    .example = "ambit diff main/agent.ambit agent.ambit",
    .run = run,
};
