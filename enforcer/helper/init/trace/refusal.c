#include "enforcer/helper/init/trace/refusal.h"

#include <errno.h>

#include "enforcer/helper/packet.h"
#include "enforcer/match/call.h"

static const struct refusable_call *find(const struct bundle *bundle, uint32_t number)
{
    static const struct refusable_call unknown;
    FOR_EACH(call, bundle->refused_calls)
        if (call->number == number)
            return call;
    return &unknown;
}

int refusal_answer(const struct sandbox *sandbox, const struct seccomp_notif *call)
{
    const struct bundle *bundle = &sandbox->launch->bundle;
    const uint32_t action = filter_run(bundle->seccomp, &call->data);
    if (action == SECCOMP_RET_ALLOW)
        return 0;
    const uint32_t error = (action & SECCOMP_RET_DATA) != 0 ? action & SECCOMP_RET_DATA : EPERM;
    const struct refusable_call *known = find(bundle, (uint32_t)call->data.nr);
    struct event event = {.kind = EVENT_SYSCALL,
                          .cause = known->origin == ORIGIN_BASELINE ? CAUSE_NO_RULE : CAUSE_DENIED,
                          .origin = known->origin,
                          .pid = (int32_t)call->pid,
                          .port = (uint32_t)call->data.nr,
                          .protocol = error};
    if (known->kind == REFUSAL_BY_ARGUMENT)
        event.cause = CAUSE_ARGUMENTS;
    FREEING char *const name = format_text("%.*s", (int)sizeof(known->name), known->name);
    packet_report(sandbox->events, event, name, "");
    return (int)error;
}
