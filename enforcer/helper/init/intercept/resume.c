#include "enforcer/helper/init/intercept/resume.h"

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
#include <unistd.h>

#include "enforcer/helper/init/caller.h"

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
    SYSCALL_INSTRUCTION_SIZE = 2,
    MOST_PIECES = 1024 /* the kernel's UIO_MAXIOV */
};

/* The bytes of a write that come after the first `written`, as far as they lie side by side. */
static struct iovec next_piece(const struct changed_call *call)
{
    const registers *made = &call->original;
    struct msghdr message = {.msg_iov = (struct iovec *)made->rsi, .msg_iovlen = made->rdx};
    if (made->orig_rax == SYS_write || made->orig_rax == SYS_sendto)
        return (struct iovec){(void *)(made->rsi + call->written), made->rdx - call->written};
    if (made->orig_rax == SYS_sendmsg &&
        !caller_read(call->thread, made->rsi, &message, sizeof(message)))
        return (struct iovec){0};
    struct iovec pieces[MOST_PIECES];
    if (message.msg_iovlen > MOST_PIECES ||
        !caller_read(call->thread, (uintptr_t)message.msg_iov, pieces,
                     message.msg_iovlen * sizeof(*pieces)))
        return (struct iovec){0};
    uint64_t skipped = call->written;
    for (size_t i = 0; i < message.msg_iovlen; skipped -= pieces[i++].iov_len)
        if (skipped < pieces[i].iov_len)
            return (struct iovec){(char *)pieces[i].iov_base + skipped,
                                  pieces[i].iov_len - skipped};
    return (struct iovec){0};
}

static bool is_write(unsigned long long number)
{
    return number == SYS_write || number == SYS_writev || number == SYS_sendto ||
           number == SYS_sendmsg;
}

/* Turns a write's registers into those of a write of its next piece. Returns false at its end. */
static bool aim_at_rest(const struct changed_call *call, registers *values)
{
    const struct iovec piece = next_piece(call);
    const bool sends = values->orig_rax == SYS_sendto || values->orig_rax == SYS_sendmsg;
    if (sends) {
        const unsigned long long flags = values->orig_rax == SYS_sendto ? values->r10 : values->rdx;
        values->r10 = flags & ~(unsigned long long)MSG_FASTOPEN;
        values->r8 = values->r9 = 0;
    }
    values->orig_rax = sends ? SYS_sendto : SYS_write;
    values->rsi = (uintptr_t)piece.iov_base;
    values->rdx = piece.iov_len;
    return piece.iov_len > 0;
}

static bool enter_again(struct changed_call *call)
{
    registers values = call->original;
    if (call->written > 0 && !aim_at_rest(call, &values))
        return false;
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
    FREEING char *const status = format_text("/proc/%d/status", thread);
    const pid_t process = (pid_t)read_number_at(AT_FDCWD, status, "Tgid:");
    CLOSING const int handle = (int)syscall(SYS_pidfd_open, process, 0);
    CLOSING const int socket = (int)syscall(SYS_pidfd_getfd, handle, descriptor, 0);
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
    call->written = is_write(made->orig_rax) && result > 0 ? made->rax : 0;
    if (call->written > 0 ? next_piece(call).iov_len == 0 : result != -EINTR)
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
    if (call->written > 0 && result > 0) {
        const bool whole = (size_t)result == next_piece(call).iov_len;
        call->written += (uint64_t)result;
        if (whole && enter_again(call))
            return true;
    }
    end_with(call, call->written > 0 ? call->written : (unsigned long long)result);
    return false;
}

void resume_cancel(const struct changed_call *call)
{
    end_with(call, call->written > 0 ? call->written : call->original.rax);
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
