/*
 * This file applies the resource limits, the Landlock rules and the seccomp filter, in that order.
 * It runs in a child or thread of init that is about to start a command, with the workload's user
 * and no capability.
 */
#include "enforcer/services/init/confine.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/init/process_limits.h"

void confine_files(const struct sandbox *sandbox)
{
    must(syscall(SYS_landlock_restrict_self, sandbox->ruleset, 0), "apply the Landlock rules");
}

/*
 * In place the workload may make no terminal, but init makes one for each joiner that has one. So
 * it builds the workload's rules anew, and adds what that takes.
 */
static void confine_with_terminals(const struct sandbox *sandbox)
{
    const uint32_t use = RIGHT_READ_FILE | RIGHT_WRITE_FILE | RIGHT_IOCTL_DEV;
    const struct file_rules rules = service_files(SERVICE_INIT);
    FOR_EACH(step, sandbox->plan->layout.steps)
        file_rules_allow(&rules, step->path, step->access);
    file_rules_allow(&rules, "/dev/ptmx", use);
    file_rules_allow(&rules, "/dev/pts", use);
    service_confine_files(SERVICE_INIT, &rules);
}

void confine_init_files(const struct sandbox *sandbox)
{
    if (sandbox->launch->in_place && sandbox->listener >= 0)
        confine_with_terminals(sandbox);
    else
        confine_files(sandbox);
}

void confine_allowlist(const struct launch *launch)
{
    must(seccomp_install(&launch->bundle.seccomp, 0), "load the seccomp filter");
}

void confine(const struct sandbox *sandbox, int channel)
{
    const bool listens = sandbox->interception.method == INTERCEPT_BY_NOTIFICATION;
    const bool allowlist_last = listens && !filter_allows(sandbox->launch, SYS_sendmsg);
    process_limits_apply(sandbox);
    confine_files(sandbox);
    const int listener = filter_install(sandbox, !allowlist_last);
    if (listens && !channel_send(channel, MESSAGE_READY, 0, listener))
        _exit(STATUS_FAILURE);
    if (allowlist_last)
        confine_allowlist(sandbox->launch);
}
