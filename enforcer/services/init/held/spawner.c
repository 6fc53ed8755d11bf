/*
 * This file confines a second thread of init, and forks each join child from it. Init starts the
 * thread, which has the workload's user and the workload's Landlock rules.
 */
#include "enforcer/services/init/held/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ioprio.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/init/confine.h"
#include "enforcer/services/init/intercept/filter.h"

#define CALL_WITH(name, first)                                                                     \
    {                                                                                              \
#name, SYS_##name, first                                                                   \
    }
#define CALL(call)                                                                                 \
    {                                                                                              \
#call, SYS_##call, 0                                                                       \
    }

enum {
    STACK_SIZE = 256 << 10
};

/* What this thread and a join child call before the exec. */
static const struct {
    const char *name;
    int number;
    uint64_t first; /* its first argument, where a check looks at that */
} own_calls[] = {
    CALL(accept4),
    CALL(brk),
    CALL(chdir),
    CALL(clone),
    CALL(close),
    CALL(close_range),
    CALL(dup3),
    CALL(faccessat),
    CALL(futex),
    CALL(getpid),
    CALL(getsockopt),
    CALL(ioctl),
    CALL_WITH(ioprio_set, IOPRIO_WHO_PROCESS),
    CALL(mmap),
    CALL(munmap),
    CALL(newfstatat),
    CALL(pipe2),
    CALL(ppoll),
    CALL(prlimit64),
    CALL(read),
    CALL(recvmsg),
    CALL(rt_sigaction),
    CALL(rt_sigprocmask),
    CALL(sched_setaffinity),
    CALL(sendmsg),
    CALL(setpgid),
    CALL(setsid),
    CALL(umask),
    CALL(wait4),
    CALL(write),
#ifdef SYS_dup2
    CALL(access),
    CALL(dup2),
    CALL(poll),
#endif
};

/* The two threads take turns, so nothing else here needs a lock. */
static struct {
    sem_t asked;
    sem_t done;
    struct join_child child;
    uint64_t forks;
    pid_t pid;
    int error;
    int listener;
} spawner;

/* Init's oom_score_adj, which a join child inherits. */
static struct {
    int file; /* -1 if it is left alone */
    char usual[16];
} victim_score = {.file = -1};

static const char *first_refused(const struct launch *launch)
{
    for (size_t i = 0; i < COUNT_OF(own_calls); i++)
        if (filter_action(launch, own_calls[i].number, own_calls[i].first) != SECCOMP_RET_ALLOW)
            return own_calls[i].name;
    return NULL;
}

static sigset_t signals_not_default(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
            sigaddset(&signals, number);
    return signals;
}

static void await_turn(sem_t *turn)
{
    while (sem_wait(turn) < 0)
        if (errno != EINTR)
            fail("cannot wait for init's other thread: %m");
}

static void *serve(void *unused)
{
    (void)unused;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    confine_files(spawner.child.sandbox);
    /* All commands share one seccomp listener, so the part of the filter that needs it goes in
     * here. */
    const struct sandbox *sandbox = spawner.child.sandbox;
    spawner.listener = -1;
    if (spawner.child.filtered || sandbox->interception.method == INTERCEPT_BY_NOTIFICATION)
        spawner.listener = filter_install(sandbox, spawner.child.filtered);
    for (;;) {
        sem_post(&spawner.done);
        await_turn(&spawner.asked);
        spawner.pid = _Fork(); /* the other thread waits, and so holds no lock of the C library */
        spawner.error = errno;
        if (spawner.pid == 0)
            join_child_serve(&spawner.child);
    }
}

/*
 * Where it can, the thread loads the filter once for all. Else each join child does, as its last
 * step. Under `--trace` the filter stops file calls, which would fail in a join child that is not
 * yet traced.
 */
int spawner_open(const struct sandbox *sandbox, struct rlimit open_files)
{
    const char *refused = first_refused(sandbox->launch);
    const bool stops_files = sandbox->launch->options.trace;
    const bool traced = sandbox->interception.method == INTERCEPT_BY_PTRACE;
    /* Then the filter is loaded in the other kernel. */
    const bool proxied = sandbox->entrance >= 0 || has_machine(sandbox);
    if (refused != NULL && stops_files && !traced && !proxied)
        fail("without ptrace, --trace cannot follow a held sandbox whose policy denies the system "
             "call %s; trace a plain run",
             refused);
    spawner.child =
        (struct join_child){.sandbox = sandbox,
                            .open_files = open_files,
                            .ignored = signals_not_default(),
                            .filtered = refused == NULL && !(stops_files && traced) && !proxied};
    must(sem_init(&spawner.asked, 0, 0) | sem_init(&spawner.done, 0, 0), "prepare a thread");
#ifdef M_ARENA_MAX /* only glibc gives each thread a heap of its own */
    mallopt(M_ARENA_MAX, 1);
#endif

    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    const int error = pthread_create(&thread, &attributes, serve, NULL);
    pthread_attr_destroy(&attributes);
    if (error != 0)
        fail("cannot start the thread that starts commands: %s", strerror(error));
    await_turn(&spawner.done);
    return spawner.listener;
}

/*
 * Only a dumpable process owns its files in /proc. No workload exists yet, and an owner's launch is
 * never one through sudo, whose user must not trace init. A kernel of the sandbox's own does its
 * own killing.
 */
void spawner_prefer_commands_as_victims(const struct sandbox *sandbox)
{
    static const char action[] = "put commands before init for `kill-largest`";
    const struct launch *launch = sandbox->launch;
    if (launch->options.owner == NULL || !policy_kills_largest(&launch->bundle.policy) ||
        (launch->approximated & (1U << LIMIT_MEMORY)) || sandbox->entrance >= 0 ||
        has_machine(sandbox))
        return;
    must(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), action);
    victim_score.file = must(open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC), action);
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
    must(read(victim_score.file, victim_score.usual, sizeof(victim_score.usual) - 1), action);
}

static void set_victim_score(const char *score)
{
    if (victim_score.file >= 0)
        must(write(victim_score.file, score, strlen(score)), "set init's oom_score_adj");
}

pid_t spawner_fork(struct exec_area *area, int slot_channel, int tracing)
{
    spawner.child.mark = call_mark_for(spawner.forks++);
    spawner.child.tracing = tracing;
    spawner.child.area = area;
    spawner.child.slot_channel = slot_channel;
    set_victim_score("1000");
    sem_post(&spawner.asked);
    await_turn(&spawner.done);
    set_victim_score(victim_score.usual);
    errno = spawner.error;
    return spawner.pid;
}
