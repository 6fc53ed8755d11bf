/*
 * Starts the first process of the sandbox, and sees it through to being init. Its safety rests on
 * the order of these steps:
 *
 *  1. The process is cloned into the run's cgroup and into a new pid namespace.
 *  2. It makes the mount namespace, makes its mounts private, and forks the builder.
 *  3. The builder makes the new root, detaches the host's, and exits. Its `pivot_root` moves the
 *     first process too, which has made the other namespaces meanwhile.
 *  4. The first process sends the supervisor MESSAGE_READY, gives up every capability on the host,
 *     and only then executes init. So all that the supervisor receives up to that message comes
 *     from the core, and all that it receives afterwards comes from a service.
 *  5. Init reads no plan before it has reaped the builder.
 */
#include <linux/capability.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "enforcer/core/core.h"
#include "enforcer/lib/base/ruleset.h"

#define HOST_NAME_INSIDE "ambit"
#define AWAITED "the policy's paths to be found and mounted"
/* The least `limit processes` that leaves room for the builder and its children. */
#define ROOM_FOR_A_BUILDER 4

/* Rootless, the one user inside is the caller, under the same number. */
static void map_caller(const struct launch *launch)
{
    FREEING char *const user = format_text("%u %u 1", launch->caller.uid, launch->caller.uid);
    FREEING char *const group = format_text("%u %u 1", launch->caller.gid, launch->caller.gid);
    const char *const writes[][2] = {{"/proc/self/setgroups", "deny"},
                                     {"/proc/self/uid_map", user},
                                     {"/proc/self/gid_map", group}};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        must(write_text_at(AT_FDCWD, writes[i][0], writes[i][1]), "set the user namespace up");
}

/*
 * Each kind of namespace has a call of its own, so that a refusal names the kind. The builder needs
 * these, and the others can wait until it has been forked.
 */
static void enter_namespaces_for_mounts(const struct launch *launch, int channel)
{
    if (!launch->privileged)
        map_caller(launch);
    must(unshare(CLONE_NEWNS), "make the mount namespace");
    must(unshare(CLONE_NEWCGROUP), "make the cgroup namespace");
    /* No mount made here may reach the host, and none made there may arrive unrestricted. */
    must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "make the mounts private");
    /* The supervisor holds the namespace, and so is the one to take the mounts down: see finish. */
    CLOSING const int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    channel_send(channel, MESSAGE_DESCRIPTOR, SLOT_MOUNTS, mounts);
}

static void enter_other_namespaces(const struct launch *launch, int channel)
{
    must(unshare(CLONE_NEWIPC), "make the IPC namespace");
    must(unshare(CLONE_NEWUTS), "make the UTS namespace");
    /* A container's profile may refuse this call alone: see services/plan/host_name.h. */
    if (sethostname(HOST_NAME_INSIDE, strlen(HOST_NAME_INSIDE)) < 0)
        must(errno == EPERM && !launch->privileged ? 0 : -1, "name the sandbox");
    if (!launch->direct)
        network_make(launch, channel);
}

/* Returns false where there is no builder, and the caller must do its work. */
static bool fork_builder(const struct launch *launch)
{
    const struct limit *processes = policy_limit(&launch->bundle.policy, LIMIT_PROCESSES);
    if (launch->in_place || (processes != NULL && processes->value < ROOM_FOR_A_BUILDER))
        return false;
    const pid_t builder = fork();
    if (builder == 0)
        _exit(mounts_build(launch));
    return builder > 0;
}

static void empty_bounding_set(uint64_t kept)
{
    unsigned long capability = 0;
    while ((kept & BIT(capability)) || prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
        capability++;
    if (errno != EINVAL)
        fail("cannot drop the capabilities: %m");
}

static _Noreturn void become_init(const struct run *run, int channel)
{
    const struct launch *launch = &run->launch;
    /* These count only in the sandbox's own user namespace, and init drops them when it is done. */
    const uint64_t kept = launch->gated && !launch->privileged
                              ? BIT(CAP_NET_ADMIN) | BIT(CAP_NET_BIND_SERVICE) | BIT(CAP_SETPCAP)
                              : 0;
    if (launch->through_sudo)
        identity_make_inheritable(BIT(CAP_KILL)); /* see service_exec */
    cgroups_join(&run->cgroups);
    service_close_others(run, CHILD_INIT, channel);
    if (!launch->in_place)
        enter_namespaces_for_mounts(launch, channel);
    const bool has_builder = fork_builder(launch);
    if (!launch->in_place) {
        enter_other_namespaces(launch, channel);
        empty_bounding_set(kept); /* which binds only the programs that it will execute */
    }
    channel_send(channel, MESSAGE_READY, has_builder ? MOUNTS_AWAIT_BUILDER : 0, -1);
    if (!has_builder)
        channel_send(channel, MESSAGE_READY, mounts_build(launch), -1);
    if (run->open_files.rlim_max != 0)
        must(setrlimit(RLIMIT_NOFILE, &run->open_files), "restore the limit on open files");
    service_exec(run, CHILD_INIT, channel, kept);
}

/* Containers often refuse `clone3`, so it is used only to start the process in a cgroup. */
static pid_t clone_first(const struct run *run)
{
    const struct launch *launch = &run->launch;
    const int cgroup = cgroups_directory(&run->cgroups, CONTROLLER_UNIFIED);
    const uint64_t flags = CLONE_NEWPID | (launch->privileged ? 0 : CLONE_NEWUSER);
    const struct clone_args arguments = {
        .flags = flags | CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (uint64_t)cgroup};
    if (launch->in_place) { /* with no pid namespace, orphans must come here if init is killed */
        must(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), "adopt the workload's orphans");
        return fork();
    }
    const long pid = cgroup >= 0 ? syscall(SYS_clone3, &arguments, sizeof(arguments))
                                 : syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid < 0 && cgroup >= 0 && errno == EACCES)
        fail("cannot enter the run's cgroup: %m; the launcher must be in the same delegated tree");
    return must(pid, "start init in new namespaces");
}

void sandbox_start(struct run *run)
{
    struct launch *launch = &run->launch;
    /* Landlock's scopes stand in for the namespaces that a run lacks. */
    const uint64_t scopes = (launch->in_place || launch->direct ? SCOPE_ABSTRACT_SOCKETS : 0) |
                            (launch->in_place ? SCOPE_SIGNALS : 0);
    launch->descriptors[SLOT_RULESET] = ruleset_open(launch->landlock_abi, scopes);
    launch->descriptors[SLOT_SYSCTL] = open("/proc/sys", O_PATH | O_CLOEXEC);
    slots_connect(run, SLOT_TO_MONITOR);
    if (launch->gated)
        slots_connect(run, SLOT_INIT_TO_GATE);
    CLOSING const int channel = service_channel(run, CHILD_INIT);
    if (child_begins(run, CHILD_INIT, clone_first(run)))
        become_init(run, channel);
}

/*
 * This wait is for the core's own code, and depends on no service. Connections are steered only to
 * sockets that the core made, since a service could send one that lies in the host's network.
 */
void sandbox_connect(struct run *run)
{
    const size_t from_services = run->gate_sockets.count;
    run->launch.mounts = service_await(run, CHILD_INIT, AWAITED);
    if (run->launch.mounts == MOUNTS_AWAIT_BUILDER)
        service_send_launch(run, CHILD_INIT);
    if (run->launch.ebpf) /* not sooner: the verifier would take a core from the planner */
        ebpf_attach(run);
    for (size_t i = from_services; i < run->gate_sockets.count; i++)
        if (run->gate_sockets.items[i].role == SOCKET_STEERED)
            ebpf_steer(run, run->gate_sockets.items[i].descriptor);
}

/* Without a builder, the first process makes the mounts, and sends a second MESSAGE_READY. */
void sandbox_complete(struct run *run)
{
    if (run->launch.mounts != MOUNTS_AWAIT_BUILDER) {
        run->launch.mounts = service_await(run, CHILD_INIT, AWAITED);
        service_send_launch(run, CHILD_INIT);
    }
    cgroups_sweep(&run->cgroups, &run->launch); /* now, while there is nothing else to do */
    service_await(run, CHILD_INIT, AWAITED);
}
