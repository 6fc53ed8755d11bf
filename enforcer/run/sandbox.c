#include "enforcer/run/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/descendants.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/run/children.h"
#include "enforcer/run/files/build.h"
#include "enforcer/run/identity.h"
#include "enforcer/run/network/inside.h"
#include "enforcer/run/settler.h"
#include "enforcer/run/setup_wait.h"
#include "enforcer/services/common/remedy.h"
#include "enforcer/services/init/init.h"

#define HOST_NAME_INSIDE "ambit"

static void need_namespaces(const struct launch *launch, long result, const char *action)
{
    const int error = errno;
    if (result < 0)
        fail("cannot %s: %s%s", action, strerror(error),
             remedy_for_namespaces(launch->privileged, error));
}

/* The one user inside is the caller, under the same number. */
static void map_caller(const struct launch *launch)
{
    FREEING char *const user = format_text("%u %u 1", launch->caller.uid, launch->caller.uid);
    FREEING char *const group = format_text("%u %u 1", launch->caller.gid, launch->caller.gid);
    const char *const writes[][2] = {{"/proc/self/setgroups", "deny"},
                                     {"/proc/self/uid_map", user},
                                     {"/proc/self/gid_map", group}};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        need_namespaces(launch, write_text_at(AT_FDCWD, writes[i][0], writes[i][1]),
                        "set the user namespace up");
}

/* Private, so that no mount made here reaches the host, and none made there arrives unrestricted.
 */
static void enter_namespaces(const struct launch *launch, int control)
{
    if (!launch->privileged)
        map_caller(launch);
    need_namespaces(launch, unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP),
                    "make the namespaces");
    need_namespaces(launch, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL),
                    "make the mounts private");
    must(sethostname(HOST_NAME_INSIDE, strlen(HOST_NAME_INSIDE)), "name the sandbox");
    if (!launch->direct)
        network_begin(launch, control);
}

/* Without a pid namespace, orphans come to the nearest subreaper, which must be able to list them.
 */
static void adopt_orphans(void)
{
    pid_list children = {0};
    must(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the workload's orphans");
    if (!list_children(getpid(), getpid(), &children))
        fail("`isolation in-place` needs /proc/PID/task/PID/children to end a run: %m");
    free_owned(&children.items);
}

static void empty_bounding_set(void)
{
    int capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability) == 0)
        capability++;
    if (errno != EINVAL)
        fail("cannot drop the capabilities: %m");
}

static _Noreturn void be_init(const struct run *run, struct sandbox sandbox, int settler)
{
    const struct launch *launch = &run->launch;
    cgroups_join(&run->cgroups);
    keep_descriptors((int[]){sandbox.control, sandbox.events, sandbox.gate, run->planned, settler,
                             sandbox.listener},
                     6);
    if (launch->in_place)
        adopt_orphans();
    else
        enter_namespaces(launch, sandbox.control);

    channel_await(run->planned, MESSAGE_READY);
    if (settler >= 0) {
        channel_send(settler, MESSAGE_READY, 0, -1);
        channel_await(settler, MESSAGE_GO);
    }
    sandbox.ruleset = files_build(launch, &run->plan->layout.steps, settler);
    network_enter();
    if (settler >= 0)
        channel_send(settler, MESSAGE_READY, 0, -1);
    keep_descriptors(
        (int[]){sandbox.control, sandbox.events, sandbox.gate, sandbox.ruleset, sandbox.listener},
        5);
    if (!launch->in_place)
        empty_bounding_set();
    identity_drop(launch, &launch->workload, 0);
    /*
     * A change of user clears this, so it comes last; a supervisor that died sooner never sends
     * MESSAGE_GO. In place, init must outlive the supervisor, to end the workload itself.
     */
    if (!launch->in_place)
        must(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie init to the supervisor");
    init_serve(&sandbox);
}

/* Only `clone3` can start a process in a cgroup; containers often refuse it, so it is not the rule.
 */
static pid_t clone_init(const struct run *run)
{
    const struct launch *launch = &run->launch;
    const int cgroup = cgroups_directory(&run->cgroups, CONTROLLER_UNIFIED);
    const uint64_t flags = CLONE_NEWPID | (launch->privileged ? 0 : CLONE_NEWUSER);
    const struct clone_args arguments = {
        .flags = flags | CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (uint64_t)cgroup};
    if (launch->in_place) {
        adopt_orphans();
        return must(fork(), "start init");
    }
    const long pid = cgroup >= 0 ? syscall(SYS_clone3, &arguments, sizeof(arguments))
                                 : syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid < 0 && cgroup >= 0 && errno == EACCES)
        fail("cannot enter the run's cgroup: %m; the launcher must be in the same delegated tree");
    need_namespaces(launch, pid, "start init in new namespaces");
    return (pid_t)pid;
}

void sandbox_start(struct run *run)
{
    int control[2];
    int gate[2] = {-1, -1};
    CLOSING const int settler = settler_prepare(run);
    channel_open(control);
    channel_open(run->events);
    if (run->launch.gated)
        channel_open(gate);
    if (child_begins(run, CHILD_INIT, clone_init(run)))
        be_init(run,
                (struct sandbox){&run->launch,
                                 run->plan,
                                 control[FAR],
                                 run->events[FAR],
                                 gate[FAR],
                                 -1,
                                 run->listener,
                                 {0}},
                settler);

    run->control = control[NEAR];
    run->gate_channel = gate[NEAR];
    close(control[FAR]);
    close(run->planned);
    close_owned(&gate[FAR]);
    close_owned(&run->listener);
}

void sandbox_await(struct run *run)
{
    struct message message;
    int descriptor = -1;
    for (;;) {
        setup_await(run, run->control, "the policy's paths to be found and mounted");
        if (!channel_receive(run->control, &message, &descriptor))
            child_lost(run, CHILD_INIT);
        if (message.kind == MESSAGE_READY)
            return;
        if (message.kind == MESSAGE_STREAM && message.value >= 0 && message.value < 3)
            run->streams[message.value] = descriptor;
        if (message.kind != MESSAGE_SOCKET)
            continue;
        *PUSH(run->gate_sockets) = (struct gate_socket){message.value, descriptor};
        if (message.value == SOCKET_STEERED && run->launch.ebpf)
            ebpf_steer(&run->ebpf, descriptor);
    }
}
