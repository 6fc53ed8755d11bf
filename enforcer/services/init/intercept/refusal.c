/*
 * This file runs the bundle's seccomp programs on a stopped call, and reports what they refuse.
 * Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/intercept/refusal.h"

#include <errno.h>

#include "enforcer/lib/host/caller.h"
#include "enforcer/lib/match/call.h"
#include "enforcer/services/common/packet.h"

static const struct refusable_call *find(const struct bundle *bundle, uint32_t number)
{
    static const struct refusable_call unknown;
    FOR_EACH(call, bundle->refused_calls)
        if (call->number == number)
            return call;
    return &unknown;
}

static int error_of(uint32_t action)
{
    if (action == SECCOMP_RET_ALLOW)
        return 0;
    if ((action & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ERRNO)
        return REFUSAL_FATAL;
    return (action & SECCOMP_RET_DATA) != 0 ? (int)(action & SECCOMP_RET_DATA) : EPERM;
}

static void report_foreign_call(const struct sandbox *sandbox, pid_t caller)
{
    FREEING char *const program = caller_link(caller, "exe");
    const struct event event = {.kind = EVENT_RUN, .cause = CAUSE_FOREIGN_ABI, .pid = caller};
    packet_report(sandbox->events, event, program, "");
}

static void report_refusal(const struct sandbox *sandbox, const struct seccomp_notif *call,
                           int error)
{
    const struct refusable_call *known = find(&sandbox->launch->bundle, (uint32_t)call->data.nr);
    struct event event = {.kind = EVENT_SYSCALL,
                          .cause = known->origin == ORIGIN_BASELINE ? CAUSE_NO_RULE : CAUSE_DENIED,
                          .origin = known->origin,
                          .pid = (int32_t)call->pid,
                          .port = (uint32_t)call->data.nr,
                          .protocol = (uint32_t)error};
    if (known->kind == REFUSAL_BY_ARGUMENT)
        event.cause = CAUSE_ARGUMENTS;
    FREEING char *const name = format_text("%.*s", (int)sizeof(known->name), known->name);
    packet_report(sandbox->events, event, name, "");
}

int refusal_by_allowlist(const struct sandbox *sandbox, const struct seccomp_notif *call)
{
    const int error = error_of(filter_run(sandbox->launch->bundle.seccomp, &call->data));
    if (error == REFUSAL_FATAL)
        report_foreign_call(sandbox, (pid_t)call->pid);
    else if (error != 0 && sandbox->launch->options.trace)
        report_refusal(sandbox, call, error);
    return error;
}

int refusal_by_setid_filter(const struct sandbox *sandbox, const struct seccomp_notif *call)
{
    if (!sandbox->plan->layout.writes_as_another)
        return 0;
    return error_of(filter_run(sandbox->launch->bundle.seccomp_setid, &call->data));
}
