/*
 * This file sizes the guest, and confines and starts each of its processes on the host.
 *
 * A guest whose kernel is taken over can ask the file server for anything, so the file rules rest
 * on that process's confinement: the sandbox's mounts, the policy's Landlock rights, and a filter
 * that refuses setuid and setgid modes. QEMU can open none of the policy's files.
 */
#include "enforcer/services/vm/host/machine.h"

#include <errno.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/vm_files.h"
#include "enforcer/services/vm/host/bridge.h"
#include "enforcer/services/vm/host/initramfs.h"
#include "enforcer/services/vm/link/frames.h"

#define DEFAULT_MEMORY (UINT64_C(2) << 30)
#define LEAST_MEMORY (UINT64_C(112) << 20)

enum {
    MOST_CORES_OF_A_GUEST = 64,
    MOST_BOOTS = 4
};

/* Drafts and kept copies that lie in the host's memory count against the same limit. */
static uint64_t guest_memory(const struct launch *launch, const struct plan *plan)
{
    const struct policy *policy = &launch->bundle.policy;
    const struct limit *limit = policy_limit(policy, LIMIT_MEMORY);
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    if (limit == NULL)
        return MIN(DEFAULT_MEMORY, installed);
    uint64_t others = vm_monitor_overhead(limit->value);
    FOR_EACH(step, plan->layout.steps)
        if ((step->kind == STEP_DRAFT && !step->on_disk) ||
            (step->kind == STEP_TMPFS && holds_kept_copy(plan, step)))
            others += step->size;
    if (limit->value < others + LEAST_MEMORY)
        fail_rule(policy, limit->origin,
                  "the virtual machine, with the drafts and kept files in memory, needs at least "
                  "%ju MiB; raise the limit",
                  (uintmax_t)((others + LEAST_MEMORY) >> 20) + 1);
    return MIN(limit->value - others, installed);
}

static unsigned guest_cores(const struct plan *plan)
{
    struct cores cores;
    if (plan->cores != NULL)
        cores = *plan->cores;
    else
        must(sched_getaffinity(0, sizeof(cores.mask), cores.mask), "list the processor's cores");
    return (unsigned)MIN(CPU_COUNT_S(sizeof(cores.mask), cores.mask), MOST_CORES_OF_A_GUEST);
}

static void check_accelerator(const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    FREEING char *const fault = launch->options.emulate ? NULL : vm_kvm_fault();
    if (fault != NULL)
        fail_rule(policy, policy_own_kernel(policy)->origin,
                  "it needs KVM, and %s. To try a policy out without KVM, pass --emulate", fault);
    if (launch->options.emulate)
        notice("--emulate: an emulated machine is no security boundary; use it only to try a "
               "policy out");
}

/* Returns true in the child. `limit file-size` must hold for all that it writes for the guest. */
static bool fork_machine_process(const struct launch *launch, const struct plan *plan, pid_t *child,
                                 bool writes)
{
    *child = must(fork(), "start the virtual machine");
    if (*child != 0)
        return false;
    const struct limit *file_size = policy_limit(&launch->bundle.policy, LIMIT_FILE_SIZE);
    struct rlimit limit;
    must(setsid(), "start a session");
    if (plan->cores != NULL)
        must(sched_setaffinity(0, sizeof(plan->cores->mask), plan->cores->mask), "choose cores");
    must(getrlimit(RLIMIT_NOFILE, &limit), "read a resource limit");
    must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}),
         "raise the limit on open files");
    must(getrlimit(RLIMIT_CORE, &limit), "read a resource limit");
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, 1); /* as for the workload */
    must(setrlimit(RLIMIT_CORE, &limit), "set a resource limit");
    must(getrlimit(RLIMIT_FSIZE, &limit), "read a resource limit");
    if (writes && file_size != NULL)
        limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, file_size->value);
    must(setrlimit(RLIMIT_FSIZE, &limit), "set a resource limit");
    must(sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL), "ignore a signal");
    return true;
}

static struct file_rules own_files(enum vm_program program)
{
    const struct file_rules rules = file_rules_open(0, ALL_SCOPES);
    FOR_EACH(file, vm_monitor_files)
        for (size_t i = 0; i < COUNT_OF(file->sources); i++)
            if ((file->users & program) && file->sources[i].place != NULL)
                file_rules_allow(&rules, file->sources[i].place,
                                 RIGHT_READ_FILE | (file->is_code ? RIGHT_EXECUTE : 0));
    return rules;
}

static _Noreturn void execute(const struct vm_command *command, const struct file_rules *rules,
                              int console, const int *kept, size_t count)
{
    const int nothing = must(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null");
    must(dup2(nothing, STDIN_FILENO), "start the virtual machine");
    must(dup2(console, STDOUT_FILENO), "start the virtual machine");
    must(dup2(console, STDERR_FILENO), "start the virtual machine");
    must(file_rules_apply(rules), "apply the Landlock rules");
    keep_descriptors(kept, count);
    for (size_t i = 0; i < count; i++)
        must(fcntl(kept[i], F_SETFD, 0), "pass a descriptor on");
    must(call_rules_apply(&command->calls, 1, SECCOMP_RET_ERRNO | ENOSYS), "load a seccomp filter");
    execve(command->words.items[0], (char *const *)command->words.items,
           (char *const *)command->environment);
    fail("cannot start %s: %m", command->words.items[0]);
}

static _Noreturn void become_qemu(const struct vm_settings *settings, int console)
{
    const struct vm_command command = vm_monitor_command(settings);
    const struct file_rules rules = own_files(VM_MONITOR);
    file_rules_allow(&rules, VM_KERNEL, RIGHT_READ_FILE);
    file_rules_allow(&rules, VM_KVM, RIGHT_READ_FILE | RIGHT_WRITE_FILE | RIGHT_IOCTL_DEV);
    execute(&command, &rules, console,
            (int[]){settings->initramfs, settings->link, settings->files}, 3);
}

/* The guest has devices and a /proc of its own. It follows no link, which could lead to those. */
static void allow_policys_files(const struct plan *plan, const struct file_rules *rules)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    FOR_EACH(step, plan->layout.steps) {
        if (step->access == 0 || S_ISCHR(step->mode) || step->kind == STEP_TERMINALS ||
            path_within(step->path, "/proc") || path_within(step->path, KERNEL_DIRECTORY))
            continue;
        CLOSING const int file = (int)syscall(SYS_openat2, AT_FDCWD, step->path, &how, sizeof(how));
        if (file >= 0)
            file_rules_allow_open(rules, file, step->access & ~(uint32_t)RIGHT_EXECUTE);
        else if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EACCES)
            fail("cannot add a Landlock rule for %s: %m", step->path);
    }
}

static _Noreturn void become_file_server(const struct launch *launch, const struct plan *plan,
                                         int listener, int console)
{
    const struct vm_command command = vm_file_server_command(listener);
    const seccomp_program *setid = &launch->bundle.seccomp_setid;
    const struct sock_fprog no_setid = {(unsigned short)setid->count,
                                        (struct sock_filter *)setid->items};
    const struct file_rules rules = own_files(VM_FILE_SERVER);
    allow_policys_files(plan, &rules);
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &no_setid, 0, 0), "load a seccomp filter");
    vm_file_server_prepare(&rules);
    execute(&command, &rules, console, &listener, 1);
}

/* The file server takes a listening socket. Its name is the kernel's choice, in our namespace. */
static void connect_file_server(int ends[2])
{
    static const char action[] = "make the file server's socket";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address);
    for (size_t i = 0; i < 2; i++)
        ends[i] = must(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), action);
    must(bind(ends[0], (struct sockaddr *)&address, sizeof(address.sun_family)), action);
    must(listen(ends[0], 1), action);
    must(getsockname(ends[0], (struct sockaddr *)&address, &size), action);
    must(connect(ends[1], (struct sockaddr *)&address, size), action);
}

static struct machine boot(const struct launch *launch, const struct plan *plan, int events)
{
    struct machine machine = {0};
    int console[2];
    int files[2];
    int link[2];
    int commands[2];
    must(pipe2(console, O_CLOEXEC | O_NONBLOCK), "make the guest's console");
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, link), "make a link");
    connect_file_server(files);
    channel_open(commands);
    const struct vm_settings settings = {.emulates = launch->options.emulate,
                                         .memory = guest_memory(launch, plan),
                                         .cores = guest_cores(plan),
                                         .init = "rdinit=" SERVICES_PROGRAM " -- " GUEST_SERVICE,
                                         .initramfs = initramfs_make(launch, plan),
                                         .link = link[1],
                                         .files = files[1]};
    if (fork_machine_process(launch, plan, &machine.qemu, false))
        become_qemu(&settings, console[1]);
    if (fork_machine_process(launch, plan, &machine.file_server, true))
        become_file_server(launch, plan, files[0], console[1]);
    if (fork_machine_process(launch, plan, &machine.bridge, true)) {
        must(prctl(PR_SET_NAME, "ambit-bridge", 0, 0, 0), "name a service");
        keep_descriptors((int[]){link[0], console[0], commands[1], events}, 4);
        bridge_serve(launch, (struct bridge_ends){link[0], console[0], commands[1], events});
    }
    const int given[] = {console[0], console[1], files[0],    files[1],
                         link[0],    link[1],    commands[1], settings.initramfs};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        close(given[i]);
    machine.commands = commands[0];
    return machine;
}

static void discard(const struct machine *machine)
{
    const pid_t children[] = {machine->bridge, machine->file_server, machine->qemu};
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        kill(children[i], SIGKILL);
        must(waitpid(children[i], NULL, 0), "end the virtual machine");
    }
    close(machine->commands);
}

/* A guest gets no command until it is ready, so booting again repeats none of the workload. */
struct machine machine_start(const struct launch *launch, const struct plan *plan, int events)
{
    check_accelerator(launch);
    for (int boots = 0; boots < MOST_BOOTS; boots++) {
        const struct machine machine = boot(launch, plan, events);
        if (channel_await(machine.commands, MESSAGE_READY) == BOOT_DONE)
            return machine;
        discard(&machine);
    }
    fail("the emulated machine was paused too long to measure its timer, in %d boots; lower the "
         "host's load, or raise `limit cpu`",
         MOST_BOOTS);
}

/* The bridge sees QEMU's end, and names its cause. */
void machine_reap(const struct machine *machine, int control, pid_t child, int status)
{
    if (WIFSTOPPED(status) || (child != machine->bridge && child != machine->file_server))
        return;
    const bool is_bridge = child == machine->bridge;
    if (is_bridge && WIFEXITED(status) && WEXITSTATUS(status) == BRIDGE_OUT_OF_MEMORY) {
        channel_send(control, MESSAGE_LIMIT, LIMIT_MEMORY, -1);
        _exit(0);
    }
    if (WIFSIGNALED(status))
        fail("the virtual machine's %s was killed by signal %d",
             is_bridge ? "bridge" : "file server", WTERMSIG(status));
    if (is_bridge)
        _exit(STATUS_FAILURE);
    kill(machine->qemu, SIGKILL); /* its guest would wait for its files for ever */
}
