/* `ambit changes` lists the changes of a draft, or prints them as a patch. */
#include <stdio.h>
#include <unistd.h>

#include "compiler/cli/command.h"
#include "compiler/tools/changes/check_changes.h"
#include "compiler/tools/changes/list_changes.h"
#include "compiler/tools/changes/patch.h"
#include "enforcer/lib/base/fail.h"

static void list(struct changes *changes)
{
    const size_t refusals = changes_check(changes);
    const size_t count = changes_list(changes, LIST_ALL);
    if (count == 0)
        (void)puts("No changes.");
    else if (refusals == 0)
        (void)printf("%zu %s.\n", count, count == 1 ? "change" : "changes");
    else
        (void)printf("%zu %s; `ambit apply` would refuse %zu.\n", count,
                     count == 1 ? "change" : "changes", refusals);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {{"patch", no_argument, NULL, 'p'},
                                            {"raw", no_argument, NULL, 'r'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    bool patch = false;
    bool raw = false;
    bool json = false;
    for (int option; (option = command_option(call, "p", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        patch = patch || option == 'p';
        raw = raw || option == 'r';
        json = json || option == 'j';
    }
    const char *path = command_operand(call, "a changes directory");
    if (path == NULL)
        return STATUS_CANNOT_ANSWER;
    if (patch && json)
        return command_misused(call, "choose `--patch` or `--json`");
    if (raw && (!patch || isatty(STDOUT_FILENO)))
        return command_misused(call, "`--raw` is for a `--patch` that goes to a file or a pipe");

    fail_as("ambit changes", STATUS_CANNOT_ANSWER);
    struct changes changes = changes_read(call->arena, path, false);
    if (patch) {
        changes_patch(&changes, raw);
    } else if (json) {
        changes_check(&changes);
        changes_list_json(&changes);
    } else {
        list(&changes);
    }
    return STATUS_YES;
}

const struct command command_changes = {
    .name = "changes",
    .summary = "Show what a run changed in its drafts",
    .usage = "[--patch [--raw] | --json] DIR",
    .details =
        "DIR is what `--changes DIR` left. New executables and scripts are flagged, and so are\n"
        "files that direct the host's git, and all that `ambit apply` would refuse. For a git\n"
        "repository, the list has branches and new commits in place of git's own files. Nothing\n"
        "is changed.\n\n"
        "  -p, --patch  print a patch in git's format, with control characters escaped\n"
        "  --raw        leave the patch's bytes as they are, for `git apply`\n"
        "  --json       print the list as JSON\n",
    .example = "ambit changes --patch /tmp/job-changes",
    .run = run,
};
