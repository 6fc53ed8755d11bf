/*
 * This file holds the steps that several services share as they start. Each service has the rights
 * that the table in core/services.c gives it.
 */
#include "enforcer/services/common/service.h"

#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"

/* Init cannot see its parent's pid, so it is the channel that tells whether the parent is gone. */
void service_end_with_supervisor(int channel)
{
    must(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "tie a service to the supervisor");
    if (must(poll(&(struct pollfd){channel, 0, 0}, 1, 0), "look for the supervisor") > 0)
        _exit(STATUS_FAILURE);
}

void service_fill_slot(int channel, enum slot slot, int descriptor)
{
    channel_send(channel, MESSAGE_DESCRIPTOR, (int32_t)slot, descriptor);
}

const char *service_launch_mode(const struct launch *launch)
{
    if (!launch->privileged)
        return "rootless";
    return launch->caller.uid == 0 ? "root" : "sudo";
}

uint64_t service_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    must(syscall(SYS_capget, &header, sets), "read the capabilities");
    return (uint64_t)sets[1].permitted << 32 | sets[0].permitted;
}

/* The answer is kept, since a confined service cannot ask the kernel again. */
bool service_passes_modes(void)
{
    static int answer = -1;
    if (answer < 0)
        answer = (service_capabilities() & 1U << CAP_DAC_OVERRIDE) != 0;
    return answer;
}

/* Emptying the inheritable set also empties the ambient one. */
void service_drop_capabilities(uint64_t kept)
{
    const uint32_t left = (uint32_t)(service_capabilities() & kept);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct sets[2] = {{.effective = left, .permitted = left}};
    must(syscall(SYS_capset, &header, sets), "drop the capabilities");
    if (service_capabilities() != left)
        fail("the drop of capabilities did not take effect");
}
