/* This file says when the grace before the time limit begins. */
#include "enforcer/services/init/grace.h"

#include <limits.h>
#include <sys/param.h>

#include "enforcer/services/common/packet.h"

struct grace grace_open(const struct sandbox *sandbox)
{
    const struct limit *time = policy_limit(&sandbox->launch->bundle.policy, LIMIT_TIME);
    if (time == NULL || time->grace == 0)
        return (struct grace){0};
    return (struct grace){.begins_ms = now_ms() + (int64_t)(time->value - time->grace)};
}

int grace_wait_ms(const struct grace *grace)
{
    if (grace->begins_ms == 0 || grace->has_begun)
        return -1;
    const int64_t left = grace->begins_ms - now_ms();
    return (int)MIN(MAX(left, 0), INT_MAX);
}

bool grace_begins(struct grace *grace, const struct sandbox *sandbox)
{
    if (grace_wait_ms(grace) != 0)
        return false;
    const struct limit *time = policy_limit(&sandbox->launch->bundle.policy, LIMIT_TIME);
    const struct event event = {.kind = EVENT_LIMIT, .cause = CAUSE_BUDGET, .origin = time->origin};
    packet_report(sandbox->events, event, "time is nearly up, so the command was sent SIGTERM", "");
    grace->has_begun = true;
    return true;
}
