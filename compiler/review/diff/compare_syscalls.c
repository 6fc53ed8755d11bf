/*
 * This file compares the rules on system calls. There are few calls, so each is put to both
 * policies.
 */
#include "compiler/base/text.h"
#include "compiler/front/syscalls/catalog.h"
#include "compiler/review/diff/pass.h"
#include "enforcer/lib/match/call.h"

/* Calls of one group that differ in the same way, by the same two rules, are one finding. */
struct batch {
    const char *first;
    struct buffer others;
    bool refused; /* by the old side; else that only checks more of the arguments */
    origin_id old_rule;
    origin_id new_rule;
};

static void flush(struct pass *pass, const struct batch *batch)
{
    if (batch->first == NULL)
        return;
    struct finding finding = {.old_rule = batch->old_rule, .new_rule = batch->new_rule};
    if (batch->refused && futile_call(batch->first) != NULL) /* no request shows the difference */
        finding.subject = arena_format(pass->arena, "the system call %s", batch->first);
    else if (batch->refused)
        finding.witness = witness_of(pass->arena, "syscall", batch->first, NULL);
    else
        finding.subject = arena_format(pass->arena, "the arguments of %s", batch->first);
    if (batch->others.bytes.count > 0)
        finding.note = buffer_text(&batch->others);
    pass_add(pass, finding);
}

/* An allowed call with an errno is left to the launch, which checks its arguments where it must. */
static bool loses_a_check(const struct syscall_decision *old, const struct syscall_decision *new)
{
    return (old->checks & ~new->checks) != 0 || (old->error != 0 && new->error == 0);
}

static void compare_group(struct pass *pass, const struct syscall_group *group)
{
    struct batch batch = {0};
    for (const char *const *call = group->calls; *call != NULL; call++) {
        const struct syscall_decision old = syscall_decide(pass->old, *call);
        const struct syscall_decision new = syscall_decide(pass->new, *call);
        const bool refused = old.verdict == SYSCALL_REFUSED;
        if (new.verdict == SYSCALL_REFUSED || !(refused || loses_a_check(&old, &new)))
            continue;
        if (batch.first != NULL && batch.refused == refused && batch.old_rule == old.origin &&
            batch.new_rule == new.origin) {
            buffer_add(&batch.others, batch.others.bytes.count == 0 ? "likewise " : ", ");
            buffer_add(&batch.others, *call);
            continue;
        }
        flush(pass, &batch);
        batch = (struct batch){*call, {.arena = pass->arena}, refused, old.origin, new.origin};
    }
    flush(pass, &batch);
}

void compare_syscalls(struct pass *pass)
{
    for (size_t i = 0; i < syscall_group_count; i++)
        compare_group(pass, &syscall_groups[i]);
}
