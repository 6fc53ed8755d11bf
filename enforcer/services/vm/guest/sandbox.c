/*
 * This file does in the guest what the core does on the host: it makes the cgroup and the
 * namespaces, has the root built, drops to the workload's user, and becomes init.
 */
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/init/init.h"
#include "enforcer/services/vm/guest/guest.h"

#define HOST_NAME "ambit"

enum {
    AGENTS_MEMORY = 8 << 20
};

static void set_limit(const char *file, uint64_t value)
{
    FREEING char *const text = format_text("%" PRIu64, value);
    must(write_text_at(AT_FDCWD, file, text), "set a limit in the guest");
}

/* Memory must run out in the cgroup, where the agent hears of it, before it does in the guest. */
static void make_cgroup(const struct policy *policy)
{
    const struct limit *processes = policy_limit(policy, LIMIT_PROCESSES);
    must(write_text_at(AT_FDCWD, "/cgroup/cgroup.subtree_control", "+memory +pids"),
         "turn the guest's cgroup controllers on");
    /* The limit is on use. By default the kernel would refuse a mapping larger than its memory. */
    set_limit("/proc/sys/vm/overcommit_memory", 1);
    must(mkdir(GUEST_CGROUP, 0700), "make the guest's cgroup");
    set_limit(GUEST_CGROUP "/memory.max",
              (read_number_at(AT_FDCWD, "/proc/meminfo", "MemAvailable:") << 10) - AGENTS_MEMORY);
    if (processes != NULL) /* init is not the workload's to pay for */
        set_limit(GUEST_CGROUP "/pids.max", MIN(processes->value + 1, MOST_PIDS));
}

static int listen_for_agent(void)
{
    const struct sockaddr_un address = {AF_UNIX, GUEST_HOLD_SOCKET};
    const int listener = must(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                              "make the socket of --hold");
    must(bind(listener, (const struct sockaddr *)&address, sizeof(address)), "bind that socket");
    must(listen(listener, SOMAXCONN), "listen for joiners");
    return listener;
}

static void inherit(const struct guest_start *start)
{
    sigset_t all;
    umask(start->umask);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit = start->limits[resource];
        if (resource == RLIMIT_NOFILE) /* to the most that a kernel allows by default */
            limit = (struct rlimit){MIN(limit.rlim_cur, 1 << 20), MIN(limit.rlim_max, 1 << 20)};
        must(setrlimit(resource, &limit), "set a resource limit");
    }
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&start->ignored, number) == 1)
            (void)sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigfillset(&all);
    must(sigprocmask(SIG_SETMASK, &all, NULL), "block signals");
}

/* As in a rootless launch, init finishes the network with three capabilities, and drops them. */
static void drop_privilege(const struct guest_start *start)
{
    const uint64_t kept =
        start->gated ? 1U << CAP_NET_ADMIN | 1U << CAP_NET_BIND_SERVICE | 1U << CAP_SETPCAP : 0;
    for (unsigned long capability = 0; prctl(PR_CAPBSET_READ, capability, 0, 0, 0) >= 0;
         capability++)
        if (!(kept >> capability & 1))
            must(prctl(PR_CAPBSET_DROP, capability, 0, 0, 0), "drop the capabilities");
    must(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0), "change the user");
    must(setgroups(start->group_count, start->groups), "set the groups");
    must(setresgid(start->gid, start->gid, start->gid), "change the group");
    must(setresuid(start->uid, start->uid, start->uid), "change the user");
    service_drop_capabilities(kept);
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
}

static _Noreturn void become_init(struct agent *agent, int control, int events, int notices)
{
    struct launch *launch = &agent->launch;
    int *descriptors = launch->descriptors;
    fail_through(NULL);
    fail_as("ambit-run", STATUS_FAILURE);
    const int nothing = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    must(dup2(nothing, STDIN_FILENO), "leave the console");
    must(dup2(nothing, STDOUT_FILENO), "leave the console");
    must(dup2(notices, STDERR_FILENO), "leave the console");
    keep_descriptors((int[]){control, events}, 2);
    must(write_text_at(AT_FDCWD, GUEST_CGROUP "/cgroup.procs", "0"), "enter the guest's cgroup");
    must(unshare(CLONE_NEWNS | CLONE_NEWCGROUP), "make the guest's namespaces");
    descriptors[SLOT_TO_MONITOR] = events;
    descriptors[SLOT_HOLD_SOCKET] = launch->options.hold != NULL ? listen_for_agent() : -1;
    descriptors[SLOT_SYSCTL] = open("/proc/sys", O_PATH | O_CLOEXEC);
    descriptors[SLOT_RULESET] = guest_root_build(launch, &agent->plan);
    inherit(&agent->start);
    drop_privilege(&agent->start);
    must(prctl(PR_SET_NAME, "ambit-init", 0, 0, 0), "name a service");
    init_serve_in_guest(launch, &agent->plan, control);
}

void guest_sandbox_start(struct agent *agent)
{
    int control[2];
    int events[2];
    int notices[2];
    make_cgroup(&agent->launch.bundle.policy);
    must(sethostname(HOST_NAME, strlen(HOST_NAME)), "name the sandbox");
    channel_open(control);
    channel_open(events);
    channel_open(notices);
    must(unshare(CLONE_NEWPID), "make the guest's namespaces");
    if (must(fork(), "start the guest's init") == 0)
        become_init(agent, control[1], events[1], notices[1]);
    close(control[1]);
    close(events[1]);
    close(notices[1]);
    agent->control = control[0];
    agent->events = events[0];
    agent->notices = notices[0];
}
