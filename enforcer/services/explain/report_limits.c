/*
 * This file is the service that names the limits which a run has met. The supervisor starts it last
 * of all, and only if there may be one to name. It has no privilege.
 */
#include <sys/socket.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"

static void name_limits(const struct policy *policy, const struct outcome *outcome)
{
    const struct limit *processes = policy_limit(policy, LIMIT_PROCESSES);
    const struct limit *ended = outcome->limit < 0 ? NULL : policy_limit(policy, outcome->limit);
    char rule[512];
    if (ended == NULL && outcome->status == STATUS_SIGNAL + SIGXFSZ)
        ended = policy_limit(policy, LIMIT_FILE_SIZE);
    if (processes != NULL && outcome->refused_forks > 0)
        notice("new processes were refused by %s",
               policy_cite(policy, processes->origin, rule, sizeof(rule)));
    if (ended != NULL)
        notice("the run was ended by %s", policy_cite(policy, ended->origin, rule, sizeof(rule)));
    else if (outcome->limit == LIMIT_MEMORY)
        notice("the run ran out of the memory that its launcher's cgroup allows");
}

int report_serve(struct launch *launch, int channel)
{
    struct outcome outcome;
    service_confine(SERVICE_REPORT);
    channel_await(channel, MESSAGE_FINISH);
    if (must(recv(channel, &outcome, sizeof(outcome), 0), "learn how the run ended") !=
        sizeof(outcome))
        return STATUS_FAILURE;
    name_limits(&launch->bundle.policy, &outcome);
    return 0;
}
