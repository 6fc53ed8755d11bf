/*
 * This file continues a system call that an ignored signal interrupted only because the thread is
 * traced. Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/intercept/resume.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "enforcer/lib/host/caller.h"
#include "enforcer/services/init/intercept/partial_io.h"

#define BIT(signal) (UINT64_C(1) << ((signal)-1))
#define IGNORED_BY_DEFAULT (BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH))
#define STOPPING (BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))

struct signal_sets {
    uint64_t pending;
    uint64_t blocked;
    uint64_t ignored;
    uint64_t caught;
};

static uint64_t set_named(const char *status, const char *name)
{
    const char *line = status == NULL ? NULL : strstr(status, name);
    return line == NULL ? 0 : strtoull(line + strlen(name), NULL, 16);
}

static struct signal_sets read_signal_sets(pid_t thread)
{
    FREEING char *const path = format_text("/proc/%d/status", thread);
    FREEING char *const status = read_text_at(AT_FDCWD, path);
    const uint64_t caught = set_named(status, "\nSigCgt:");
    const uint64_t by_default = status == NULL ? 0 : IGNORED_BY_DEFAULT & ~caught;
    return (struct signal_sets){.pending =
                                    set_named(status, "\nSigPnd:") | set_named(status, "\nShdPnd:"),
                                .blocked = set_named(status, "\nSigBlk:"),
                                .ignored = set_named(status, "\nSigIgn:") | by_default,
                                .caught = caught};
}

bool signal_will_kill(pid_t thread)
{
    const struct signal_sets sets = read_signal_sets(thread);
    return (sets.pending & ~(sets.blocked | sets.ignored | sets.caught | STOPPING)) != 0;
}

/* Faults, and the C library's two internal signals. A handler for these shows no use of signals. */
#define SYNCHRONOUS                                                                                \
    (BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGSEGV) |        \
     BIT(SIGSYS) | BIT(32) | BIT(33))

static bool enter_again(struct changed_call *call)
{
    struct seccomp_data next = call->made;
    if (call->done > 0) {
        call->piece = partial_io_next(call->thread, &call->made, call->done, &next);
        if (call->piece == 0)
            return false;
    }
    registers values = call->original;
    registers_call_again(&values, &next);
    call->entered = false;
    return registers_write(call->thread, &values);
}

static bool set_mask(pid_t thread, uint64_t mask)
{
    return thread_request(PTRACE_SETSIGMASK, thread, sizeof(mask), (uintptr_t)&mask);
}

/* Whether the call is one of the waits by which a program with handlers keeps its own time. */
static bool is_timed_wait(const struct seccomp_data *made)
{
    switch (made->nr) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (int)made->args[3] > 0;
    case SYS_epoll_pwait2:
        return made->args[3] != 0;
    default:
        return made->nr == SYS_rt_sigtimedwait && made->args[2] != 0;
    }
}

/* These replace the signal mask while they wait, so blocking the ignored signals has no effect. */
static bool has_own_mask(const struct seccomp_data *made)
{
    return (made->nr == SYS_epoll_pwait || made->nr == SYS_epoll_pwait2) && made->args[4] != 0;
}

/* These have done their work, or their part of it, by the time that they fail with EINTR. */
static bool must_not_repeat(const struct seccomp_data *made)
{
#ifdef SYS_dup2
    if (made->nr == SYS_dup2)
        return true;
#endif
    return made->nr == SYS_close || made->nr == SYS_dup3;
}

/*
 * Nothing tells how long a wait has lasted, so a repeated one starts its timeout afresh. A program
 * with signal handlers expects EINTR there and keeps better time with it, so it gets that.
 */
static bool should_repeat(const struct seccomp_data *made, const struct signal_sets *sets)
{
    if (is_timed_wait(made))
        return !has_own_mask(made) && (sets->caught & ~SYNCHRONOUS) == 0;
    return !must_not_repeat(made);
}

/* The state of the thread's TCP socket, or 0. */
static int tcp_state(pid_t thread, uint64_t descriptor)
{
    CLOSING const int socket = caller_descriptor(thread, (int)descriptor);
    struct tcp_info info;
    socklen_t size = sizeof(info);
    return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_state : 0;
}

/*
 * A TCP connect reports any pending signal, even if it did not have to wait, and its stop for init
 * gives signals time to arrive. `finish_connect` lets one that has its outcome return it.
 */
#ifdef __x86_64__

enum {
    /* The kernel's ERESTARTSYS and ERESTARTNOINTR. */
    RESTART_IF_ASKED = 512,
    RESTART_ALWAYS = 513
};

/* Once the handler has run, a second connect fetches the outcome. */
static bool finish_connect(pid_t thread, registers values)
{
    const long long result = (long long)values.rax;
    const int state =
        result == -RESTART_IF_ASKED || result == -EINTR ? tcp_state(thread, values.rdi) : 0;
    values.rax = (unsigned long long)-RESTART_ALWAYS;
    return state != 0 && state != TCP_SYN_SENT && registers_write(thread, &values);
}

static const bool HANDLERS_HIDE_CALLS = false;

#else

/*
 * The kernel has already moved the thread back to the call, and turns that into EINTR unless init
 * moves it on. The socket is left as after a connect that did not block.
 */
static bool finish_connect(pid_t thread, registers values)
{
    const int state =
        registers_step_over_call(thread, &values) ? tcp_state(thread, values.regs[0]) : 0;
    values.regs[0] = 0;
    return (state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT) &&
           registers_write(thread, &values);
}

static const bool HANDLERS_HIDE_CALLS = true;

#endif

static pid_t *find_handler_mark(const struct tracer *tracer, pid_t thread)
{
    for (size_t i = 0; i < tracer->ran_handlers.count; i++)
        if (tracer->ran_handlers.items[i] == thread)
            return &tracer->ran_handlers.items[i];
    return NULL;
}

void resume_forget_handlers(struct tracer *tracer, pid_t thread)
{
    pid_t *mark = find_handler_mark(tracer, thread);
    if (mark != NULL)
        *mark = tracer->ran_handlers.items[--tracer->ran_handlers.count];
}

/* Returns whether the thread has run a handler, or is about to run one for this signal. */
static bool note_handler(struct tracer *tracer, pid_t thread, int signal)
{
    if (find_handler_mark(tracer, thread) != NULL)
        return true;
    if (signal == 0 || !(read_signal_sets(thread).caught & BIT(signal)))
        return false;
    *PUSH(tracer->ran_handlers) = thread;
    return true;
}

/* Whether the call ended as only a signal makes it end. Notes how much it has transferred. */
static bool was_cut_short(struct changed_call *call)
{
    const long long result = (long long)*register_result(&call->original);
    struct seccomp_data *made = &call->made;
    struct seccomp_data next;
    /* Random bytes are asked for again from the start, so that no first argument ever changes. */
    const bool repeats = result == -EINTR || (made->nr == SYS_getrandom && result > 0 &&
                                              (uint64_t)result < made->args[1]);
    if (!repeats && (result <= 0 || !partial_io_next(call->thread, made, (uint64_t)result, &next)))
        return false;
    call->done = repeats ? 0 : (uint64_t)result;
    return registers_confirm_call(call->thread, &call->original, made) &&
           (repeats || partial_io_is_whole(call->thread, made));
}

bool resume_begin(struct tracer *tracer, struct changed_call *call, pid_t thread, int signal)
{
    const bool is_unclear = HANDLERS_HIDE_CALLS && note_handler(tracer, thread, signal);
    *call = (struct changed_call){.thread = thread, .resumed = true};
    /* A write raises these two itself, so they say nothing of an interruption. */
    if (signal == SIGPIPE || signal == SIGXFSZ || !registers_read(thread, &call->original))
        return false;
    call->made = register_call(&call->original);
    if ((call->made.nr == SYS_connect && finish_connect(thread, call->original)) || is_unclear ||
        !was_cut_short(call))
        return false;

    const struct signal_sets sets = read_signal_sets(thread);
    if ((signal != 0 && !(sets.ignored & BIT(signal))) || !should_repeat(&call->made, &sets))
        return false;
    if (has_own_mask(&call->made))
        return enter_again(call);
    return thread_request(PTRACE_GETSIGMASK, thread, sizeof(call->mask), (uintptr_t)&call->mask) &&
           enter_again(call) && set_mask(thread, call->mask | sets.ignored);
}

static void end_with(const struct changed_call *call, registers values)
{
    if (call->done > 0)
        *register_result(&values) = call->done;
    if (registers_write(call->thread, &values) && !has_own_mask(&call->made))
        set_mask(call->thread, call->mask);
}

bool resume_again(struct changed_call *call, int64_t result)
{
    if (call->done > 0 && result > 0) {
        const bool whole = (size_t)result == call->piece;
        call->done += (uint64_t)result;
        if (whole && enter_again(call))
            return true;
    }
    registers values = call->original;
    *register_result(&values) = (unsigned long long)result;
    end_with(call, values);
    return false;
}

void resume_cancel(const struct changed_call *call)
{
    end_with(call, call->original);
}
