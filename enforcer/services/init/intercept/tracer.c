/*
 * This file attaches to the command, and handles each kind of ptrace stop. Init calls it with the
 * workload's user and no capability.
 */
#include "enforcer/services/init/intercept/tracer.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ptrace.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/init/intercept/resume.h"

/*
 * A thread that execs takes its leader's id. With TRACEEXEC the kernel refuses requests to that id
 * until init has heard of the exec, so an answer that was meant for the leader cannot release a
 * later call. The process that init attaches to is a leader, and is spared that stop until its
 * first signal, whose handler an exec would reset. Each later thread gets the option at its first
 * stop, before it has run.
 */
enum {
    LEADER_OPTIONS = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                     PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL,
    OPTIONS = LEADER_OPTIONS | PTRACE_O_TRACEEXEC,
    SYSCALL_STOP = SIGTRAP | 0x80,
    ARGUMENTS = 6
};

void tracer_ask(int channel)
{
    must(prctl(PR_SET_DUMPABLE, 1), "let init watch the command");
    must(write(channel, "", 1), "ask init to watch the command");
}

bool tracer_attach(pid_t process, bool reports_each_exec)
{
    const uintptr_t options = reports_each_exec ? OPTIONS : LEADER_OPTIONS;
    if (ptrace(PTRACE_SEIZE, process, NULL, (void *)options) == 0 || errno == ESRCH)
        return true;
    if (errno != EPERM && errno != EACCES)
        fail("cannot trace the command: %m");
    return false;
}

bool tracer_attach_when_asked(int channel, pid_t process)
{
    char byte = 0;
    const bool has_died = must(read(channel, &byte, 1), "hear from the command") == 0;
    return has_died || tracer_attach(process, false);
}

void tracer_release(int channel, const void *answer, size_t size)
{
    if (send(channel, answer, size, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET)
        fail("cannot let the command start: %m");
}

void tracer_await(int channel, void *answer, size_t size)
{
    if ((size_t)must(read(channel, answer, size), "wait for init") != size)
        _exit(STATUS_FAILURE);
}

static struct changed_call *find(const struct tracer *tracer, pid_t thread)
{
    for (size_t i = 0; i < tracer->changed.count; i++)
        if (tracer->changed.items[i].thread == thread)
            return &tracer->changed.items[i];
    return NULL;
}

static void forget(struct tracer *tracer, pid_t thread)
{
    struct changed_call *changed = find(tracer, thread);
    if (changed != NULL)
        *changed = tracer->changed.items[--tracer->changed.count];
}

static void run_on(const struct tracer *tracer, pid_t thread, int signal)
{
    thread_request(find(tracer, thread) != NULL ? PTRACE_SYSCALL : PTRACE_CONT, thread, 0,
                   (uintptr_t)signal);
}

void tracer_continue(const struct tracer *tracer, pid_t thread)
{
    run_on(tracer, thread, 0);
}

void tracer_skip(const struct tracer *tracer, pid_t thread, int error)
{
    registers values;
    if (!registers_read(thread, &values))
        return;
    *register_result(&values) = (unsigned long long)-(long long)error;
    if (registers_write(thread, &values) && registers_set_call(thread, -1))
        run_on(tracer, thread, 0);
}

void tracer_replace(struct tracer *tracer, pid_t thread, const struct seccomp_data *call)
{
    /* The caller of a foreign ABI has other registers, and will not need them again. */
    if (call->nr != FILTER_FATAL_CALL) {
        registers values;
        if (!registers_read(thread, &values))
            return;
        /* gVisor stops a call for seccomp before it is entered, and Linux afterwards. */
        if (find(tracer, thread) == NULL)
            *PUSH(tracer->changed) = (struct changed_call){
                .thread = thread, .original = values, .entered = !tracer->in_gvisor};
        for (size_t i = 1; i < ARGUMENTS; i++)
            *register_argument(&values, i) = call->args[i];
        if (!registers_write(thread, &values))
            return;
    }
    if (registers_set_call(thread, call->nr))
        run_on(tracer, thread, 0);
}

/* gVisor runs only native calls, so the registers say what PTRACE_GET_SYSCALL_INFO would. */
static bool describe_by_registers(pid_t thread, struct ptrace_syscall_info *info)
{
    registers values;
    unsigned long mark = 0;
    if (!thread_request(PTRACE_GETEVENTMSG, thread, 0, (uintptr_t)&mark) ||
        !registers_read(thread, &values))
        return false;
    const struct seccomp_data call = register_call(&values);
    *info = (struct ptrace_syscall_info){
        .op = PTRACE_SYSCALL_INFO_SECCOMP,
        .arch = FILTER_NATIVE_ARCH,
        .seccomp = {.nr = (uint64_t)call.nr, .ret_data = (uint32_t)mark}};
    memcpy(info->seccomp.args, call.args, sizeof(call.args));
    return true;
}

/* A stop that another filter asked for fails, as it does where there is no tracer. */
static enum tracer_event on_filter_stop(const struct tracer *tracer, pid_t thread,
                                        struct seccomp_notif *call)
{
    struct ptrace_syscall_info info = {0};
    if (!(tracer->in_gvisor
              ? describe_by_registers(thread, &info)
              : thread_request(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), (uintptr_t)&info)))
        return TRACER_HANDLED;
    if (info.op != PTRACE_SYSCALL_INFO_SECCOMP || info.seccomp.ret_data != FILTER_STOP_MARK) {
        tracer_skip(tracer, thread, ENOSYS);
        return TRACER_HANDLED;
    }
    *call = (struct seccomp_notif){.pid = (uint32_t)thread,
                                   .data = {.nr = (int)info.seccomp.nr, .arch = info.arch}};
    memcpy(call->data.args, info.seccomp.args, sizeof(call->data.args));
    return TRACER_CALL;
}

static void on_changed_call(struct tracer *tracer, struct changed_call *changed)
{
    registers values;
    if (!changed->entered) {
        changed->entered = true;
        return;
    }
    if (!registers_read(changed->thread, &values))
        return;
    const unsigned long long result = *register_result(&values);
    if (changed->resumed && resume_again(changed, (int64_t)result))
        return;
    if (!changed->resumed) {
        *register_result(&changed->original) = result;
        registers_write(changed->thread, &changed->original);
    }
    forget(tracer, changed->thread);
}

/* A signal that matters came before the thread could enter its call again. */
static void cancel_resumption(struct tracer *tracer, pid_t thread)
{
    struct changed_call *changed = find(tracer, thread);
    if (changed != NULL && changed->resumed)
        resume_cancel(changed);
    forget(tracer, thread);
}

/* A `signal` of 0 stands for the stop with which the kernel tells a tracer of SIGCONT. */
static void on_signal(struct tracer *tracer, pid_t thread, int signal)
{
    struct changed_call changed;
    cancel_resumption(tracer, thread);
    if (!tracer->in_gvisor && resume_begin(tracer, &changed, thread, signal)) {
        *PUSH(tracer->changed) = changed;
        signal = 0;
    }
    run_on(tracer, thread, signal);
}

enum tracer_event tracer_handle(struct tracer *tracer, pid_t thread, int status,
                                struct seccomp_notif *call)
{
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (!WIFSTOPPED(status) || event == PTRACE_EVENT_EXEC) {
        forget(tracer, thread);
        resume_forget_handlers(tracer, thread);
    }
    if (!WIFSTOPPED(status))
        return TRACER_STATUS;
    if (event == PTRACE_EVENT_SECCOMP)
        return on_filter_stop(tracer, thread, call);
    const bool is_signalled = event == 0 && signal != SYSCALL_STOP;
    if ((event == PTRACE_EVENT_STOP || is_signalled) && !tracer->in_gvisor)
        thread_request(PTRACE_SETOPTIONS, thread, 0, OPTIONS);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        cancel_resumption(tracer, thread);
        thread_request(PTRACE_LISTEN, thread, 0, 0);
        return TRACER_STATUS;
    }
    if (event == PTRACE_EVENT_STOP) {
        on_signal(tracer, thread, 0);
    } else if (event != 0) {
        run_on(tracer, thread, 0);
    } else if (signal == SYSCALL_STOP) {
        struct changed_call *changed = find(tracer, thread);
        if (changed != NULL)
            on_changed_call(tracer, changed);
        run_on(tracer, thread, 0);
    } else {
        /* Only a child that init does not trace reports a plain stop that has no signal to read. */
        siginfo_t details;
        const bool stops =
            signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
        if (stops && !thread_request(PTRACE_GETSIGINFO, thread, 0, (uintptr_t)&details))
            return TRACER_STATUS;
        on_signal(tracer, thread, signal);
    }
    return TRACER_HANDLED;
}
