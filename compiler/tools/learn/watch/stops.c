/*
 * This file passes a stopped system call to its handlers, and records the calls that a policy would
 * have to grant.
 */
#include "compiler/tools/learn/watch/stops.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "compiler/back/seccomp/filter_plan.h"
#include "compiler/tools/learn/watch/watch_filter.h"

enum {
    SOCKET_ARGUMENTS = 3
};

void call_forget(struct call *call)
{
    free(call->paths[0]);
    free(call->paths[1]);
    *call = (struct call){.thread = call->thread};
}

static struct __ptrace_syscall_info ask(pid_t thread)
{
    struct __ptrace_syscall_info info = {.op = PTRACE_SYSCALL_INFO_NONE};
    (void)ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), &info);
    return info;
}

/* Only a socket's arguments decide whether a rule can allow it. */
static bool is_on_record(const struct record *record, const struct seccomp_data *data)
{
    const size_t compared = data->nr == SYS_socket ? SOCKET_ARGUMENTS * sizeof(data->args[0]) : 0;
    FOR_EACH(known, record->calls)
        if (known->nr == data->nr && memcmp(known->args, data->args, compared) == 0)
            return true;
    return false;
}

bool stop_before_call(struct watcher *watcher, struct call *call)
{
    call_forget(call);
    const struct __ptrace_syscall_info info = ask(call->thread);
    if (info.op != PTRACE_SYSCALL_INFO_SECCOMP)
        return false;
    if (info.arch != filter_audit_arch(ARCH_NATIVE)) {
        watcher->record.foreign_calls = true;
        return false;
    }
    call->data = (struct seccomp_data){.nr = (int)info.seccomp.nr, .arch = info.arch};
    memcpy(call->data.args, info.seccomp.args, sizeof(call->data.args));
    call->watched = watch_filter_entry(info.seccomp.nr);
    if (call->watched != NULL)
        return call->watched->enter(watcher, call);
    return !is_on_record(&watcher->record, &call->data);
}

void stop_after_call(struct watcher *watcher, struct call *call)
{
    const struct __ptrace_syscall_info info = ask(call->thread);
    if (info.op != PTRACE_SYSCALL_INFO_EXIT)
        return;
    call->result = info.exit.rval;
    if (call->watched != NULL)
        call->watched->leave(watcher, call);
    else if (!info.exit.is_error)
        *APPEND(watcher->record.arena, watcher->record.calls) = call->data;
}
