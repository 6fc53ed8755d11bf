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

#ifdef __x86_64__

/* Faults, and the C library's two internal signals. A handler for these shows no use of signals. */
#define SYNCHRONOUS                                                                                \
    (BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGSEGV) |        \
     BIT(SIGSYS) | BIT(32) | BIT(33))

enum {
    /* The kernel's ERESTARTSYS, ERESTARTNOINTR and ERESTARTNOHAND. */
    RESTART_IF_ASKED = 512,
    RESTART_ALWAYS = 513,
    RESTART_UNLESS_HANDLED = 514,
    SYSCALL_INSTRUCTION_SIZE = 2
};

static bool enter_again(struct changed_call *call)
{
    registers values = call->original;
    if (call->done > 0) {
        call->piece = partial_io_next(call->thread, &call->original, call->done, &values);
        if (call->piece == 0)
            return false;
    }
    values.rip -= SYSCALL_INSTRUCTION_SIZE;
    values.rax = values.orig_rax;
    values.orig_rax = (unsigned long long)-1;
    call->entered = false;
    return registers_write(call->thread, &values);
}

static bool set_mask(pid_t thread, uint64_t mask)
{
    return thread_request(PTRACE_SETSIGMASK, thread, sizeof(mask), (uintptr_t)&mask);
}

/* Whether the call is one of the waits by which a program with handlers keeps its own time. */
static bool is_timed_wait(const registers *made)
{
    if (made->orig_rax == SYS_epoll_wait || made->orig_rax == SYS_epoll_pwait)
        return (int)made->r10 > 0;
    return (made->orig_rax == SYS_epoll_pwait2 && made->r10 != 0) ||
           (made->orig_rax == SYS_rt_sigtimedwait && made->rdx != 0);
}

/* These replace the signal mask while they wait, so blocking the ignored signals has no effect. */
static bool has_own_mask(const registers *made)
{
    return (made->orig_rax == SYS_epoll_pwait || made->orig_rax == SYS_epoll_pwait2) &&
           made->r8 != 0;
}

/* These have done their work, or their part of it, by the time that they fail with EINTR. */
static bool must_not_repeat(const registers *made)
{
    return made->orig_rax == SYS_close || made->orig_rax == SYS_dup2 || made->orig_rax == SYS_dup3;
}

/*
 * Nothing tells how long a wait has lasted, so a repeated one starts its timeout afresh. A program
 * with signal handlers expects EINTR there and keeps better time with it, so it gets that.
 */
static bool should_repeat(const registers *made, const struct signal_sets *sets)
{
    if (is_timed_wait(made))
        return !has_own_mask(made) && (sets->caught & ~SYNCHRONOUS) == 0;
    return !must_not_repeat(made);
}

static bool has_finished_connecting(pid_t thread, int descriptor)
{
    CLOSING const int socket = caller_descriptor(thread, descriptor);
    struct tcp_info info;
    socklen_t size = sizeof(info);
    return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_state != TCP_SYN_SENT;
}

/*
 * A TCP connect reports any pending signal, even if it did not have to wait, and its stop for init
 * gives signals time to arrive. Once the handler has run, a second connect fetches the outcome.
 */
static bool repeat_finished_connect(pid_t thread, registers *made)
{
    const long long result = (long long)made->rax;
    if (made->orig_rax != SYS_connect || (result != -RESTART_IF_ASKED && result != -EINTR) ||
        !has_finished_connecting(thread, (int)made->rdi))
        return false;
    made->rax = (unsigned long long)-RESTART_ALWAYS;
    return registers_write(thread, made);
}

bool resume_begin(struct changed_call *call, pid_t thread, int signal)
{
    *call = (struct changed_call){.thread = thread, .resumed = true};
    registers *made = &call->original;
    /* A write raises these two itself, so they say nothing of an interruption. */
    if (signal == SIGPIPE || signal == SIGXFSZ || !registers_read(thread, made) ||
        (long long)made->orig_rax < 0 || repeat_finished_connect(thread, made))
        return false;
    const long long result = (long long)made->rax;
    registers next;
    if (result > 0 && partial_io_next(thread, made, made->rax, &next) > 0 &&
        partial_io_is_whole(thread, made))
        call->done = made->rax;
    else if (result != -EINTR)
        return false;

    const struct signal_sets sets = read_signal_sets(thread);
    if ((signal != 0 && !(sets.ignored & BIT(signal))) || !should_repeat(made, &sets))
        return false;
    if (has_own_mask(made)) {
        made->rax = (unsigned long long)-RESTART_UNLESS_HANDLED;
        registers_write(thread, made);
        return false;
    }
    return thread_request(PTRACE_GETSIGMASK, thread, sizeof(call->mask), (uintptr_t)&call->mask) &&
           enter_again(call) && set_mask(thread, call->mask | sets.ignored);
}

static void end_with(const struct changed_call *call, unsigned long long result)
{
    registers values = call->original;
    values.rax = result;
    if (registers_write(call->thread, &values))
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
    end_with(call, call->done > 0 ? call->done : (unsigned long long)result);
    return false;
}

void resume_cancel(const struct changed_call *call)
{
    end_with(call, call->done > 0 ? call->done : call->original.rax);
}

#else

bool resume_begin(struct changed_call *call, pid_t thread, int signal)
{
    (void)call, (void)thread, (void)signal;
    return false;
}

bool resume_again(struct changed_call *call, int64_t result)
{
    (void)call, (void)result;
    return false;
}

void resume_cancel(const struct changed_call *call)
{
    (void)call;
}

#endif
