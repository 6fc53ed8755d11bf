/* The tracer starts the job, follows each of its threads with ptrace, and measures the whole. */
#include "compiler/tools/learn/watch/watch_job.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/tools/learn/watch/stops.h"
#include "compiler/tools/learn/watch/watch_filter.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

enum {
    SAMPLE_PERIOD_US = 50000,
    KIB = 1024,
    SYSCALL_STOP = SIGTRAP | 0x80,
    /* Without its tracer, every watched call of the job would fail; so it dies with us. */
    TRACE_OPTIONS = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
                    PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                    PTRACE_O_EXITKILL,
};

struct tracer {
    struct watcher watcher;
    LIST(struct call) threads; /* each with its latest call */
    bool ending;
};

static volatile sig_atomic_t job;
static volatile sig_atomic_t sample_due;

static void on_signal(int number)
{
    const int error = errno;
    if (number == SIGALRM)
        sample_due = true;
    else if (job > 0)
        kill(job, number);
    errno = error;
}

/*
 * The terminal sends its own signals to the job. Whatever ends the job, its record is still used.
 */
static void handle_signals(void)
{
    const struct sigaction interrupt = {.sa_handler = on_signal};
    sigaction(SIGALRM, &interrupt, NULL);
    sigaction(SIGTERM, &interrupt, NULL);
    sigaction(SIGHUP, &interrupt, NULL);
    (void)signal(SIGINT, SIG_IGN);
    (void)signal(SIGQUIT, SIG_IGN);
    const struct timeval period = {.tv_usec = SAMPLE_PERIOD_US};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

static _Noreturn void exec_job(char *const *command, int go)
{
    char byte = 0;
    if (read(go, &byte, 1) != 1)
        _exit(STATUS_FAILURE);
    watch_filter_install();
    execvp(command[0], command);
    fail("cannot start `%s`: %m", command[0]);
}

static void start_job(char *const *command)
{
    int go[2];
    must(pipe2(go, O_CLOEXEC), "make a pipe");
    job = must(fork(), "start the job");
    if (job == 0) {
        close(go[1]);
        exec_job(command, go[0]);
    }
    if (ptrace(PTRACE_SEIZE, job, NULL, TRACE_OPTIONS) < 0)
        fail("cannot trace the job: %m; learning needs ptrace, so run it outside any sandbox or "
             "debugger, with kernel.yama.ptrace_scope below 2");
    must(write_all(go[1], "", 1), "start the job");
    close(go[0]);
    close(go[1]);
}

static void raise_peak(struct tracer *tracer, enum limit_kind kind, uint64_t value)
{
    uint64_t *peak = &tracer->watcher.record.peaks[kind];
    *peak = MAX(*peak, value);
}

static struct call *thread_of(struct tracer *tracer, pid_t id)
{
    FOR_EACH(thread, tracer->threads)
        if (thread->thread == id)
            return thread;
    *PUSH(tracer->threads) = (struct call){.thread = id};
    raise_peak(tracer, LIMIT_PROCESSES, tracer->threads.count);
    return &tracer->threads.items[tracer->threads.count - 1];
}

static void forget_thread(struct tracer *tracer, pid_t id)
{
    struct call *thread = thread_of(tracer, id);
    call_forget(thread);
    *thread = tracer->threads.items[--tracer->threads.count];
}

static void sample_memory(struct tracer *tracer)
{
    uint64_t total = 0;
    FOR_EACH(thread, tracer->threads) {
        FREEING char *const status = format_text("/proc/%d/status", thread->thread);
        if (read_number_at(AT_FDCWD, status, "Tgid:") == (uint64_t)thread->thread)
            total += read_number_at(AT_FDCWD, status, "VmRSS:") * KIB;
    }
    raise_peak(tracer, LIMIT_MEMORY, total);
    sample_due = false;
}

/* A thread that starts a program takes over its process's id. */
static void on_exec(struct tracer *tracer, pid_t id)
{
    unsigned long former = (unsigned long)id;
    (void)ptrace(PTRACE_GETEVENTMSG, id, NULL, &former);
    tracer->watcher.record.started = true;
    files_note_start(&tracer->watcher, id, thread_of(tracer, (pid_t)former)->paths[0]);
    if ((pid_t)former != id)
        forget_thread(tracer, (pid_t)former);
}

static void on_stop(struct tracer *tracer, pid_t id, int status)
{
    struct call *thread = thread_of(tracer, id);
    const int event = status >> 16;
    int resume = PTRACE_CONT;
    long delivered = 0;
    if (event == PTRACE_EVENT_SECCOMP)
        resume = stop_before_call(&tracer->watcher, thread) ? PTRACE_SYSCALL : PTRACE_CONT;
    else if (event == PTRACE_EVENT_EXEC)
        on_exec(tracer, id);
    else if (event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
        resume = PTRACE_LISTEN; /* job control stopped it, and it stays so */
    else if (WSTOPSIG(status) == SYSCALL_STOP)
        stop_after_call(&tracer->watcher, thread);
    else if (event == 0)
        delivered = WSTOPSIG(status);
    (void)ptrace(resume, id, NULL, delivered);
}

static void on_end(struct tracer *tracer, pid_t id, int status)
{
    forget_thread(tracer, id);
    if (id != job)
        return;
    job = 0;
    tracer->ending = true;
    tracer->watcher.record.status =
        WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL + WTERMSIG(status);
    FOR_EACH(thread, tracer->threads)
        kill(thread->thread, SIGKILL);
}

/* Returns false when no thread is left. */
static bool follow(struct tracer *tracer)
{
    if (sample_due)
        sample_memory(tracer);
    int status = 0;
    struct rusage usage;
    const pid_t id = wait4(-1, &status, __WALL, &usage);
    if (id < 0)
        return errno == EINTR;
    if (!WIFSTOPPED(status)) {
        raise_peak(tracer, LIMIT_MEMORY, (uint64_t)usage.ru_maxrss * KIB);
        on_end(tracer, id, status);
    } else if (tracer->ending) {
        kill(id, SIGKILL);
    } else {
        on_stop(tracer, id, status);
    }
    return !tracer->ending || tracer->threads.count > 0;
}

struct record watch_job(struct arena *arena, char *const *command)
{
    struct tracer tracer = {.watcher.record.arena = arena};
    const int64_t start = now_ms();
    start_job(command);
    handle_signals();
    while (follow(&tracer))
        continue;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    raise_peak(&tracer, LIMIT_TIME, (uint64_t)(now_ms() - start));

    free(tracer.threads.items);
    tdestroy(tracer.watcher.made, free);
    tdestroy(tracer.watcher.seen, free);
    tdestroy(tracer.watcher.sockets, free);
    return tracer.watcher.record;
}
