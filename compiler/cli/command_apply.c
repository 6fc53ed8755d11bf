/* `ambit apply` checks the changes of a draft against the host, and then makes them there. */
#include "compiler/tools/changes/apply.h"

#include <stdio.h>
#include <string.h>

#include "compiler/cli/command.h"
#include "compiler/tools/changes/check_changes.h"
#include "compiler/tools/changes/git/repository.h"
#include "compiler/tools/changes/list_changes.h"
#include "enforcer/lib/base/fail.h"

static int apply(struct changes *changes, bool dry_run)
{
    const size_t refusals = changes_check(changes);
    if (refusals > 0) {
        changes_list(changes, LIST_REFUSED);
        (void)fflush(stdout);
        notice("nothing was applied, because of %zu refused %s; `--exclude PATH` leaves one out",
               refusals, refusals == 1 ? "change" : "changes");
        return STATUS_NO;
    }
    if (!dry_run)
        changes_apply(changes);
    const size_t count = changes_list(changes, LIST_PENDING);
    (void)printf("%s %zu %s.\n", dry_run ? "Would apply" : "Applied", count,
                 count == 1 ? "change" : "changes");
    return STATUS_YES;
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {{"exclude", required_argument, NULL, 'x'},
                                            {"dry-run", no_argument, NULL, 'n'},
                                            {"branch", required_argument, NULL, 'b'},
                                            {0}};
    LIST(const char *) excluded = {0};
    LIST(const char *) renamed = {0};
    bool dry_run = false;
    for (int option; (option = command_option(call, "x:n", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (option == 'x')
            *APPEND(call->arena, excluded) = optarg;
        if (option == 'b' && strchr(optarg, '=') == NULL)
            return command_misused(call, "`--branch` takes OLD=NEW");
        if (option == 'b')
            *APPEND(call->arena, renamed) = optarg;
        dry_run = dry_run || option == 'n';
    }
    const char *path = command_operand(call, "a changes directory");
    if (path == NULL)
        return STATUS_CANNOT_ANSWER;

    fail_as("ambit apply", STATUS_CANNOT_ANSWER);
    struct changes changes = changes_read(call->arena, path, !dry_run);
    FOR_EACH(names, renamed) {
        const char *old = arena_copy(call->arena, *names, strcspn(*names, "="));
        if (!repositories_rename(&changes, old, *names + strlen(old) + 1))
            return command_fail(call, "--branch %s: the draft has no new commit on %s", *names,
                                old);
    }
    FOR_EACH(name, excluded)
        if (!changes_exclude(&changes, *name))
            return command_fail(call,
                                "--exclude %s: nothing changed there; give the path as "
                                "`ambit changes` shows it",
                                *name);
    return apply(&changes, dry_run);
}

const struct command command_apply = {
    .name = "apply",
    .summary = "Bring a run's changes from its drafts to the host",
    .usage = "[--exclude PATH]... [--branch OLD=NEW]... [--dry-run] DIR",
    .details =
        "Everything is checked first. Nothing is applied, and the status is 1, if there is a link\n"
        "that leaves the tree, a special or setuid file, a change to a protected or hidden path,\n"
        "or a file that the host has changed meanwhile. If it is interrupted, run it again.\n"
        "Commits are checked and brought over by the host's git. A ref is rewritten or deleted\n"
        "only if the host has not moved it; `git reflog ORIG_HEAD` then has its old value.\n\n"
        "  -x, --exclude PATH  leave out PATH, absolute or as listed, and all beneath it\n"
        "  --branch OLD=NEW    bring the draft's branch OLD, or its HEAD, as the new branch NEW\n"
        "  -n, --dry-run       only check\n",
    .example = "ambit apply --exclude .venv /tmp/job-changes",
    .run = run,
};
