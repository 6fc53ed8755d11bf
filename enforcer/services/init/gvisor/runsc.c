/*
 * This file configures and starts runsc. The sandbox's whole tree is gVisor's root, and the
 * sandbox's network namespace is its host network, so the host's kernel still enforces both.
 * Init and the proxies call it, with the workload's user and no capability.
 */
#include "enforcer/services/init/gvisor/runsc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/init/gvisor/wire.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/init/process_limits.h"
#include "enforcer/services/init/workload.h"
#include "enforcer/services/plan/kernel_files.h"
#include "enforcer/services/vm/host/guest_checks.h"

#define CONTAINER "ambit"
#define CONFIGURATION KERNEL_STATE "/config.json"
#define MEMORY_FILE KERNEL_STATE "/meminfo"
#define SHARED_MEMORY "/dev/shm"
#define NAME_OF(capability) #capability,

/*
 * With shared file access gVisor looks each name up anew, and so meets a cover that was laid during
 * the run. Without an overlay it keeps no files of its own, from which code could be loaded.
 */
#define RUNSC_OPTIONS                                                                              \
    "runsc", root_option, "--network=host", "--ignore-cgroups", "--file-access=shared",            \
        "--overlay2=none", "--host-uds=none", "--host-fifo=none"

static const char root_option[] = "--root=" KERNEL_STATE "/runsc";
static const char bundle_option[] = "--bundle=" KERNEL_STATE;
static const char *const environment[] = {"TMPDIR=" KERNEL_STATE, NULL};

static json_t *describe_process(json_t *arguments, bool has_terminal)
{
    static const char *const names[] = {INNER_CAPABILITIES(NAME_OF)};
    json_t *capabilities = json_array();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_array_append_new(capabilities, json_string(names[i]));
    return json_pack("{s:o, s:b, s:s, s:[s,s], s:{s:i, s:i}, s:b, s:{s:O, s:O, s:o}}", "args",
                     arguments, "terminal", has_terminal, "cwd", "/", "env",
                     "PATH=" KERNEL_PROGRAMS, "HOME=/", "user", "uid", 0, "gid", 0,
                     "noNewPrivileges", true, "capabilities", "bounding", capabilities, "permitted",
                     capabilities, "effective", capabilities);
}

static void show_again(json_t *mounts, const char *path)
{
    json_array_append_new(mounts, json_pack("{s:s, s:s, s:s, s:[s]}", "source", path, "destination",
                                            path, "type", "bind", "options", "rbind"));
}

/*
 * A named semaphore is made under one name and opened under another, and on the host's files gVisor
 * would then wake no waiter. So a /dev/shm that is plain scratch space lies in gVisor's own memory,
 * where the inner init alone keeps code from being mapped. Returns false for any other.
 */
static bool add_shared_memory(json_t *mounts, const struct view *view)
{
    const struct path_verdict verdict = match_path(&view->grants, SHARED_MEMORY);
    if (verdict.tree == NULL || verdict.tree->entry.kind != PATH_SCRATCH || !verdict.writable)
        return false;
    FOR_EACH(grant, view->grants)
        if (path_within(grant->path, SHARED_MEMORY) && grant != verdict.tree)
            return false;
    FREEING char *const size = format_text("size=%ju", (uintmax_t)verdict.tree->entry.size);
    json_array_append_new(mounts,
                          json_pack("{s:s, s:s, s:[s,s,s,s,s]}", "destination", SHARED_MEMORY,
                                    "type", "tmpfs", "options", "mode=1777", "uid=0", "gid=0", size,
                                    verdict.mappable ? "exec" : "noexec"));
    return true;
}

/* gVisor mounts a /dev and a /sys of its own over the sandbox's. */
static json_t *describe_mounts(const struct view *view)
{
    json_t *mounts = json_array();
    show_again(mounts, KERNEL_PROGRAMS);
    if (access("/sys", F_OK) == 0)
        show_again(mounts, "/sys");
    DIR *devices = opendir("/dev");
    if (devices == NULL)
        fail("cannot list the sandbox's /dev: %m");
    for (const struct dirent *entry; (entry = readdir(devices)) != NULL;) {
        FREEING char *const path = format_text("/dev/%s", entry->d_name);
        struct stat status;
        must(lstat(path, &status), "examine the sandbox's /dev");
        if (strcmp(path, SHARED_MEMORY) == 0 && add_shared_memory(mounts, view))
            continue;
        if ((S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) &&
            strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            strcmp(path, "/dev/pts") != 0 && strcmp(path, KERNEL_DIRECTORY) != 0)
            show_again(mounts, path);
    }
    closedir(devices);
    return mounts;
}

static void write_configuration(const struct view *view)
{
    json_t *process = describe_process(json_pack("[s,s]", SERVICES_PROGRAM, INNER_INIT), false);
    json_t *all = json_pack("{s:s, s:s, s:{s:s}, s:o, s:o, s:{}}", "ociVersion", "1.0.2",
                            "hostname", "ambit", "root", "path", "/", "process", process, "mounts",
                            describe_mounts(view), "linux");
    must(json_dump_file(all, CONFIGURATION, JSON_COMPACT), "write runsc's configuration");
}

/* runsc must be root to make its namespaces. It is so only here, over the workload's own files. */
static void enter_user_namespace(const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    FREEING char *const user = format_text("0 %u 1", launch->workload.uid);
    FREEING char *const group = format_text("0 %u 1", launch->workload.gid);
    must(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "prepare runsc's user namespace");
    if (unshare(CLONE_NEWUSER) < 0 || write_text_at(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        write_text_at(AT_FDCWD, "/proc/self/uid_map", user) < 0 ||
        write_text_at(AT_FDCWD, "/proc/self/gid_map", group) < 0)
        fail_rule(policy, policy_own_kernel(policy)->origin,
                  "cannot make a user namespace for runsc: %m; the host must allow unprivileged "
                  "ones, also when root launches; `ambit doctor` says how");
}

/*
 * gVisor holds descriptors for every open file and for a cache of others, and all its memory is one
 * file. If it meets a limit it fails with no word of the cause. It keeps the workload's itself.
 */
static void raise_limits(const struct policy *policy)
{
    static const struct {
        int resource;
        rlim_t least;
        const char *remedy;
    } needs[] = {
        {RLIMIT_NOFILE, 4096, "gVisor needs 4096 open files; raise the launcher's `ulimit -Hn`"},
        {RLIMIT_FSIZE, RLIM_INFINITY,
         "gVisor keeps its memory in a file; lift the launcher's `ulimit -Hf`, and use `limit "
         "file-size`"},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        struct rlimit limit;
        must(getrlimit(needs[i].resource, &limit), "read a resource limit");
        if (limit.rlim_max < needs[i].least)
            fail_rule(policy, policy_own_kernel(policy)->origin, "%s", needs[i].remedy);
        limit.rlim_cur = limit.rlim_max;
        must(setrlimit(needs[i].resource, &limit), "raise a resource limit");
    }
}

/* Runtimes size their heaps by the machine's memory, which runsc takes from this file. */
static void show_memory_limit(const struct policy *policy)
{
    const struct limit *limit = policy_limit(policy, LIMIT_MEMORY);
    if (limit == NULL ||
        limit->value >> 10 >= read_number_at(AT_FDCWD, "/proc/meminfo", "MemTotal:"))
        return;
    CLOSING const int file =
        must(open(MEMORY_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "describe the memory");
    must(dprintf(file, "MemTotal: %ju kB\n", (uintmax_t)(limit->value >> 10)),
         "describe the memory");
    must(unshare(CLONE_NEWNS), "make a mount namespace for runsc");
    must(mount(MEMORY_FILE, "/proc/meminfo", NULL, MS_BIND, NULL),
         "show runsc the limit on memory");
}

static _Noreturn void execute(const char *const *arguments)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        (void)sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    must(sigprocmask(SIG_SETMASK, &none, NULL), "unblock signals");
    execve(KERNEL_RUNSC, (char *const *)arguments, (char *const *)environment);
    fail("cannot start runsc: %m");
}

/*
 * runsc changes the owner and the flags of its standard streams, so it gets none of the host's.
 * They are sockets, which the workload cannot open again through the inner init's /proc.
 */
static _Noreturn void become_runsc(const struct sandbox *sandbox, int entrance, int log)
{
    const struct launch *launch = sandbox->launch;
    for (int stream = 0; stream < 3; stream++)
        must(dup2(stream == STDIN_FILENO ? entrance : log, stream), "give runsc its streams");
    keep_descriptors(NULL, 0);
    must(setsid(), "start a session");
    must(chdir("/"), "enter the root");
    umask(S_IRWXG | S_IRWXO);
    write_configuration(&sandbox->plan->view);
    process_limits_place(sandbox);
    raise_limits(&launch->bundle.policy);
    enter_user_namespace(launch);
    show_memory_limit(&launch->bundle.policy);
    if (launch->writes_as_another)
        must(seccomp_install(&launch->bundle.seccomp_setid, 0), "load the seccomp filter");
    /* The git service stores a file when it is closed, which gVisor's cache of names would delay.
     */
    const char *cache =
        bundle_has_mount(&launch->bundle, PATH_CHECKOUT, 0) ? "--dcache=0" : "--dcache=-1";
    execute((const char *[]){RUNSC_OPTIONS, cache, "run", bundle_option, CONTAINER, NULL});
}

/* The two ends exchange structures, so an upgrade during the launch must not come between them. */
static void check_same_program(void)
{
    struct stat own;
    struct stat inner;
    must(stat("/proc/self/exe", &own), "examine " SERVICES_PROGRAM);
    must(stat(KERNEL_SERVICES, &inner), "examine " SERVICES_PROGRAM);
    if (own.st_dev != inner.st_dev || own.st_ino != inner.st_ino)
        fail(SERVICES_PROGRAM " was replaced during the launch");
}

struct runsc runsc_start(struct sandbox *sandbox)
{
    check_same_program();
    int entrance[2];
    int log[2];
    channel_open(entrance);
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, log),
         "make runsc's log");
    const pid_t pid = must(fork(), "start runsc");
    if (pid == 0)
        become_runsc(sandbox, entrance[1], log[1]);
    close(entrance[1]);
    close(log[1]);
    sandbox->entrance = entrance[0];
    wire_send_sandbox(sandbox->entrance, sandbox);
    return (struct runsc){pid, log[0]};
}

/* It passes the terminal's signals on to the foreground process group inside gVisor. */
void runsc_become_session(int terminal, pid_t id)
{
    workload_lead_group(terminal);
    FREEING char *const number = format_text("%d", id);
    json_t *arguments = json_pack("[s,s,s]", SERVICES_PROGRAM, INNER_SESSION, number);
    const int file = must(json_as_file(describe_process(arguments, true)), "describe a session");
    must(fcntl(file, F_SETFD, 0), "describe a session");
    for (int stream = 0; stream < 3; stream++)
        must(dup2(terminal, stream), "give runsc the sandbox's terminal");
    keep_descriptors(&file, 1);
    FREEING char *const option = format_text("--process=/proc/self/fd/%d", file);
    execute((const char *[]){RUNSC_OPTIONS, "exec", option, CONTAINER, NULL});
}

/* gVisor may report that `limit processes` was reached, but that event is made anew here. */
static bool may_report(const struct policy *policy, struct packet *packet)
{
    const struct limit *threads = policy_limit(policy, LIMIT_PROCESSES);
    if (packet->event.kind != EVENT_LIMIT || threads == NULL)
        return guest_may_report(policy, &packet->event);
    packet_begin(
        packet,
        (struct event){.kind = EVENT_LIMIT, .cause = CAUSE_BUDGET, .origin = threads->origin});
    return true;
}

bool runsc_forward_events(const struct sandbox *sandbox, uint64_t *refusals)
{
    enum {
        MOST_AT_ONCE = 1024 /* more than the socket holds, but a flood does not starve init */
    };
    struct packet packet = {0};
    for (size_t i = 0; i < MOST_AT_ONCE; i++) {
        const ssize_t size =
            recv(sandbox->entrance, &packet, sizeof(packet.event) + EVENT_TEXT_MAX, MSG_DONTWAIT);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        packet.size = (size_t)size - sizeof(packet.event);
        if ((size_t)size < sizeof(packet.event) ||
            !may_report(&sandbox->launch->bundle.policy, &packet))
            fail("gVisor sent a malformed event");
        packet.event.from_guest = 1;
        *refusals += packet.event.kind == EVENT_RUN && packet.event.cause != CAUSE_NONE;
        packet_send(&packet, sandbox->events);
    }
    return true;
}

/* The first line has the cause. What follows it are consequences, or a Go program's stack. */
void runsc_explain_end(const struct runsc *runsc, const struct sandbox *sandbox, int status)
{
    static const char own_prefix[] = "ambit-run: ";
    char line[1024] = "";
    if (workload_status(status) == INNER_OUT_OF_MEMORY &&
        (sandbox->launch->approximated & 1U << LIMIT_MEMORY)) {
        channel_send(sandbox->control, MESSAGE_LIMIT, LIMIT_MEMORY, -1);
        return;
    }
    if (read(runsc->log, line, sizeof(line) - 1) > 0)
        line[strcspn(line, "\n")] = '\0';
    if (strncmp(line, own_prefix, strlen(own_prefix)) == 0)
        notice("%s", line + strlen(own_prefix));
    else if (*line != '\0')
        notice("gVisor has failed: %s", line);
    else if (workload_status(status) != STATUS_SIGNAL + SIGKILL ||
             policy_limit(&sandbox->launch->bundle.policy, LIMIT_MEMORY) == NULL)
        notice("gVisor has ended with status %d", workload_status(status));
}
