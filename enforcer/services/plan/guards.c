/*
 * This file finds the guards that apply to a program, and counts its starts. Init calls it with the
 * workload's rights, and `ambit explain` with its user's.
 */
#include "enforcer/services/plan/guards.h"

#include <string.h>

#include "enforcer/lib/match/guard.h"
#include "enforcer/services/plan/kernel_files.h"

static const struct policy *policy_of(const struct guards *guards)
{
    return &guards->view->roots.launch->bundle.policy;
}

struct guards guards_open(const struct view *view)
{
    struct guards guards = {.view = view};
    guards.files = allocate((view->guarded.count + 1) * sizeof(*guards.files));
    guards.tallies = allocate((policy_of(&guards)->guards.count + 1) * sizeof(*guards.tallies));
    for (size_t i = 0; i < view->guarded.count; i++)
        if (stat(view->guarded.items[i].path, &guards.files[i]) < 0)
            guards.files[i] = (struct stat){0};
    guards.commands_ask = policy_setting(policy_of(&guards), SETTING_RUN_ANY_ASKS) != NULL;
    FOR_EACH(grant, view->grants) {
        struct stat status;
        guards.commands_ask |= grant->entry.kind == PATH_RUN && (grant->entry.flags & RULE_ASK);
        if (grant->entry.kind == PATH_DENY_RUN && S_ISREG(grant->mode) &&
            stat(grant->path, &status) == 0 && status.st_nlink > 1)
            *PUSH(guards.denied) = (struct denied_file){grant, status};
    }
    FOR_EACH(linked, view->linked_denials) {
        const struct grant *grant = match_path(&view->grants, linked->path).deny_run;
        struct stat status = linked->on_host;
        if (runs_in_gvisor(view->roots.launch))
            status.st_ino = 0;
        if (grant != NULL)
            *PUSH(guards.denied) = (struct denied_file){grant, status};
    }
    return guards;
}

bool guards_need_init(const struct guards *guards)
{
    FOR_EACH(grant, guards->view->grants)
        if (grant->entry.kind == PATH_DENY_RUN && grant->mode == 0)
            return true;
    return policy_of(guards)->guards.count + guards->denied.count > 0 || guards->commands_ask;
}

bool guards_stop_commands(const struct guards *guards)
{
    return guards->view->guarded.count > 0 || guards->commands_ask;
}

/*
 * A draft shows the host's files on a device of its own, but keeps their other marks. gVisor also
 * numbers their inodes anew, so there the host's number is given as 0.
 */
static bool is_file(const struct stat *file, const struct program *program)
{
    const struct stat *seen = &program->status;
    return (file->st_ino == seen->st_ino || (file->st_ino == 0 && file->st_nlink > 1)) &&
           ((file->st_ino != 0 && file->st_dev == seen->st_dev) ||
            (file->st_nlink > 1 && file->st_size == seen->st_size &&
             memcmp(&file->st_mtim, &seen->st_mtim, sizeof(seen->st_mtim)) == 0));
}

const struct grant *guards_denial(const struct guards *guards, const struct program *program)
{
    FOR_EACH(denied, guards->denied)
        if (is_file(&denied->status, program))
            return denied->grant;
    return NULL;
}

/* By the file, whatever it is called; and by path or file name, for one installed later. */
static bool stands_on(const struct guards *guards, size_t index, const struct program *program)
{
    const struct guarded *guarded = &guards->view->guarded.items[index];
    const char *name = strrchr(program->path, '/');
    return is_file(&guards->files[index], program) || is_file(&guarded->on_host, program) ||
           path_within(program->path, guarded->path) ||
           (name != NULL &&
            strcmp(name + 1, policy_text(policy_of(guards), guarded->guard->command)) == 0);
}

static void add_budget(struct guard_matches *matches, const struct guard *guard)
{
    FOR_EACH(met, matches->budgets)
        if (*met == guard)
            return;
    *PUSH(matches->budgets) = guard;
}

void guards_match(const struct guards *guards, const struct program *program,
                  const char *const *arguments, struct guard_matches *matches)
{
    for (size_t i = 0; i < guards->view->guarded.count; i++) {
        const struct guard *guard = guards->view->guarded.items[i].guard;
        if (!stands_on(guards, i, program))
            continue;
        if (guard->kind == GUARD_RATE || guard->kind == GUARD_TOTAL)
            add_budget(matches, guard);
        else if (guard_objects(policy_of(guards), guard, arguments))
            *(guard->kind == GUARD_ASK ? &matches->question : &matches->refusal) = guard;
    }
}

static struct tally *tally_of(const struct guards *guards, const struct guard *guard)
{
    return &guards->tallies[guard - policy_of(guards)->guards.items];
}

static bool is_spent(const struct guard *guard, const struct tally *tally)
{
    if (tally->started < guard->count)
        return false;
    if (guard->kind == GUARD_TOTAL || guard->count == 0)
        return true;
    const int64_t oldest = tally->times.items[tally->started % guard->count];
    return now_ms() - oldest < (int64_t)guard->period * 1000;
}

const struct guard *guards_spent(const struct guards *guards, const struct guard_matches *matches)
{
    FOR_EACH(guard, matches->budgets)
        if (is_spent(*guard, tally_of(guards, *guard)))
            return *guard;
    return NULL;
}

void guards_charge(const struct guards *guards, const struct guard_matches *matches)
{
    FOR_EACH(met, matches->budgets) {
        const struct guard *guard = *met;
        struct tally *tally = tally_of(guards, guard);
        if (guard->kind == GUARD_RATE && tally->times.count < guard->count)
            *PUSH(tally->times) = now_ms();
        else if (guard->kind == GUARD_RATE)
            tally->times.items[tally->started % guard->count] = now_ms();
        tally->started++;
    }
}
