/* This file proposes rules for the job's system calls, and limits with headroom. */
#include <string.h>

#include "compiler/back/seccomp/filter_plan.h"
#include "compiler/front/syscalls/catalog.h"
#include "compiler/front/values/quantity.h"
#include "compiler/tools/launch/dry_run.h"
#include "compiler/tools/learn/propose/propose.h"

enum {
    MIB = 1 << 20,
    SECOND = 1000,
    MINUTE = 60 * SECOND
};

void propose_syscalls(struct proposal *proposal)
{
    FOR_EACH(call, proposal->record->calls) {
        const char *name = syscall_name(ARCH_NATIVE, (uint32_t)call->nr);
        if (name == NULL || filter_run(proposal->launch.bundle.seccomp, call) == SECCOMP_RET_ALLOW)
            continue;
        const struct syscall_decision decision = syscall_decide(proposal_policy(proposal), name);
        if (decision.verdict == SYSCALL_ALLOWED)
            continue;
        const struct syscall_group *group = syscall_group_of(name);
        const char *what = arena_format(proposal->arena, "Calling %s", name);
        const char *comment = arena_format(
            proposal->arena, "Sensitive: %s.%s", group->summary,
            group->flags & GROUP_PROBED ? " Most programs do without: try removing it." : "");
        if (decision.verdict != SYSCALL_REFUSED)
            proposal_note(proposal, "%s with arguments that no rule allows.", what);
        else if (decision.origin != ORIGIN_BASELINE)
            proposal_note_denial(proposal, what, decision.origin);
        else if (!proposal_add(proposal, (struct proposed){"syscall", name, NULL, comment}))
            proposal_note(proposal, "%s: no rule for it holds together with the others.", what);
    }
}

/* A limit is `least`, doubled until it is `factor` times the peak. */
static const struct headroom {
    enum limit_kind kind;
    uint64_t factor;
    uint64_t least;
    uint64_t unit; /* to which the peak is rounded up for its comment */
} headrooms[] = {
    {LIMIT_MEMORY, 2, 512 * MIB, MIB},
    {LIMIT_PROCESSES, 4, 64, 1},
    {LIMIT_TIME, 5, 5 * MINUTE, SECOND},
};

/* Whether the enforcer starts with this limit here, or there is none to ask. */
static bool host_enforces(struct arena *arena, const char *limit)
{
    const char *text = arena_format(arena, "ambit 1\nlimit %s\n", limit);
    const struct compilation *policy =
        compile_text(arena, "limit", text, strlen(text), ARCH_NATIVE);
    return policy->bytes == NULL || enforcer_path(arena) == NULL ||
           dry_run(arena, policy, (text_list){0}).started;
}

static void propose_limit(struct proposal *proposal, const struct headroom *headroom)
{
    struct arena *arena = proposal->arena;
    const struct limit_format *format = &limit_formats[headroom->kind];
    const uint64_t peak = proposal->record->peaks[headroom->kind];
    const uint64_t rounded = (peak + headroom->unit - 1) / headroom->unit * headroom->unit;
    const char *used = quantity_format(arena, format->quantity, rounded);
    const struct limit *stated = policy_limit(proposal_policy(proposal), headroom->kind);
    if (stated != NULL && stated->value < peak)
        proposal_note_denial(proposal, arena_format(arena, "Using %s", used), stated->origin);
    if (proposal->extends)
        return;

    uint64_t value = headroom->least;
    while (value < peak * headroom->factor)
        value *= 2;
    const char *limit =
        arena_format(arena, "%s %s", format->name, quantity_format(arena, format->quantity, value));
    const bool exact = headroom->kind == LIMIT_TIME || host_enforces(arena, limit);
    const char *options = arena_format(arena, "%s # the run used %s%s", exact ? "" : "best-effort ",
                                       used, exact ? "" : "; this host gave it no cgroup");
    proposal_add(proposal, (struct proposed){"limit", limit, options, NULL});
}

void propose_limits(struct proposal *proposal)
{
    for (size_t i = 0; i < COUNT_OF(headrooms); i++)
        propose_limit(proposal, &headrooms[i]);
}
