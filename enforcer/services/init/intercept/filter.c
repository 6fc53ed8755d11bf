/*
 * This file builds and loads the workload's seccomp filter. It runs in a child or thread of init
 * that is about to start a command, with the workload's user and no capability.
 */
#include "enforcer/services/init/intercept/filter.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/match/call.h"
#include "enforcer/services/init/connect_watch.h"
#include "enforcer/services/init/gvisor/corrections.h"
#include "enforcer/services/init/trace/access.h"
#include "enforcer/services/plan/awaited.h"
#include "enforcer/services/plan/kernel_files.h"

enum {
    FLAG_WAIT_KILLABLE_RECV = 1 << 5 /* of `seccomp`; headers before Linux 5.19 lack it */
};

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define ADD(filter, ...)                                                                           \
    add_steps(filter, (const struct sock_filter[]){__VA_ARGS__},                                   \
              COUNT_OF(((const struct sock_filter[]){__VA_ARGS__})))

struct filter {
    LIST(struct sock_filter) steps;
    const struct interception *interception;
    uint32_t stop; /* the action that makes a call wait for init */
};

long seccomp_install(const seccomp_program *program, unsigned flags)
{
    const struct sock_fprog filter = {
        .len = program->count > BPF_MAXINSNS ? 0 : (unsigned short)program->count,
        .filter = (struct sock_filter *)program->items,
    };
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

bool filter_is_native(const struct seccomp_data *call)
{
    return call->arch == FILTER_NATIVE_ARCH;
}

uint32_t filter_action(const struct launch *launch, int number, uint64_t first)
{
    return filter_run(
        launch->bundle.seccomp,
        &(struct seccomp_data){.nr = number, .arch = FILTER_NATIVE_ARCH, .args = {first}});
}

bool filter_allows(const struct launch *launch, int number)
{
    return filter_action(launch, number, 0) == SECCOMP_RET_ALLOW;
}

/* A `deny syscall` rule gives EPERM instead. */
bool filter_mistrusts_openat2(const struct launch *launch)
{
    return launch->in_place &&
           filter_action(launch, SYS_openat2, 0) == (SECCOMP_RET_ERRNO | ENOSYS);
}

static void add_steps(struct filter *filter, const struct sock_filter *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *PUSH(filter->steps) = steps[i];
}

/* A call that the program allows goes on to whatever is added next. */
static void add_program(struct filter *filter, seccomp_program program, bool refusals_stop)
{
    for (size_t i = 0; i < program.count; i++) {
        struct sock_filter *step = PUSH(filter->steps);
        *step = program.items[i];
        if (step->code != (BPF_RET | BPF_K))
            continue;
        const uint32_t action = step->k & SECCOMP_RET_ACTION_FULL;
        if (action == SECCOMP_RET_ALLOW)
            *step = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, program.count - i - 1);
        else if (action == SECCOMP_RET_USER_NOTIF ||
                 (action == SECCOMP_RET_ERRNO && refusals_stop) ||
                 (action == SECCOMP_RET_KILL_PROCESS && filter->interception->registers))
            step->k = filter->stop;
    }
}

/* In place the flags matter only where Landlock cannot refuse truncation. */
static void add_openat2(struct filter *filter, const struct launch *launch)
{
    const bool harmless = launch->landlock_abi >= ABI_TRUNCATE;
    if (!filter_mistrusts_openat2(launch) || !(harmless || filter->interception->registers))
        return;
    const bool stops = !harmless || filter->interception->refusals;
    ADD(filter, LOAD(arch), SKIP_UNLESS(BPF_JEQ, FILTER_NATIVE_ARCH, 3), LOAD(nr),
        SKIP_UNLESS(BPF_JEQ, SYS_openat2, 1), ANSWER(stops ? filter->stop : SECCOMP_RET_ALLOW));
}

/*
 * A listener of the workload's own would outrank every stop, and could let the call go on unseen.
 * The kernel refuses a second listener too, but only for as long as init holds the first.
 */
static void add_no_listener(struct filter *filter)
{
    ADD(filter, LOAD(nr), SKIP_UNLESS(BPF_JEQ, SYS_seccomp, 3), LOAD(args[1]),
        SKIP_UNLESS(BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, 1),
        ANSWER(SECCOMP_RET_ERRNO | EBUSY));
}

static void add_watched(struct filter *filter, const struct launch *launch)
{
    const struct bundle *bundle = &launch->bundle;
    const bool dials = connect_is_watched(launch);
    add_program(filter, dials ? bundle->seccomp_watch_connect : bundle->seccomp_watch_exec, false);
    if (!launch->options.trace)
        return;
    ADD(filter, LOAD(nr));
    for (size_t i = 0; i < file_call_count; i++)
        if (access_is_reported(&file_calls[i].paths[0]))
            ADD(filter, SKIP_UNLESS(BPF_JEQ, (uint32_t)file_calls[i].number, 1),
                ANSWER(filter->stop));
}

static void add_executable_mappings(struct filter *filter)
{
    ADD(filter, LOAD(nr), SKIP_UNLESS(BPF_JEQ, SYS_mmap, 5), LOAD(args[2]),
        SKIP_UNLESS(BPF_JSET, PROT_EXEC, 3), LOAD(args[3]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_ANONYMOUS, 1, 0), ANSWER(filter->stop));
}

static void add_corrections(struct filter *filter)
{
    for (size_t i = 0; i < correction_count; i++) {
        const struct stop_condition condition = correction_condition(&corrections[i]);
        const uint32_t number = (uint32_t)corrections[i].number;
        const uint32_t argument = (uint32_t)(offsetof(struct seccomp_data, args) +
                                             (size_t)condition.position * sizeof(uint64_t));
        if (condition.bits == 0)
            ADD(filter, LOAD(nr), SKIP_UNLESS(BPF_JEQ, number, 1), ANSWER(filter->stop));
        else
            ADD(filter, LOAD(nr), SKIP_UNLESS(BPF_JEQ, number, 3),
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument),
                SKIP_UNLESS(BPF_JSET, condition.bits, 1), ANSWER(filter->stop));
    }
}

static void build(struct filter *filter, const struct sandbox *sandbox, bool with_allowlist)
{
    const struct launch *launch = sandbox->launch;
    const struct interception *interception = filter->interception;
    ADD(filter, LOAD(nr), SKIP_UNLESS(BPF_JEQ, FILTER_FATAL_CALL, 1),
        ANSWER(SECCOMP_RET_KILL_PROCESS));
    if (with_allowlist) {
        add_openat2(filter, launch);
        add_program(filter, launch->bundle.seccomp, interception->refusals);
    }
    if (launch->direct && launch->landlock_abi < ABI_SCOPES)
        add_program(filter, launch->bundle.seccomp_no_unix, false);
    if (sandbox->plan->layout.writes_as_another)
        add_program(filter, launch->bundle.seccomp_setid, interception->setid_modes);
    if (interception->method != INTERCEPT_NOTHING)
        add_no_listener(filter);
    if (interception->commands)
        add_watched(filter, launch);
    if (interception->commands &&
        (awaited_any(&sandbox->plan->view) != NULL || runs_in_gvisor(launch)))
        add_executable_mappings(filter);
    if (runs_in_gvisor(launch))
        add_corrections(filter);
    ADD(filter, ANSWER(SECCOMP_RET_ALLOW));
}

int filter_install(const struct sandbox *sandbox, bool with_allowlist)
{
    const bool listens = sandbox->interception.method == INTERCEPT_BY_NOTIFICATION;
    const unsigned flags = listens ? SECCOMP_FILTER_FLAG_NEW_LISTENER | FLAG_WAIT_KILLABLE_RECV : 0;
    /* It is never freed, since the new filter may deny the calls that return memory. */
    static struct filter filter;
    filter = (struct filter){.interception = &sandbox->interception,
                             .stop = listens ? SECCOMP_RET_USER_NOTIF
                                             : SECCOMP_RET_TRACE | FILTER_STOP_MARK};
    build(&filter, sandbox, with_allowlist);
    const seccomp_program program = {filter.steps.items, filter.steps.count};
    const int listener = must(seccomp_install(&program, flags), "load the seccomp filter");
    return listens ? listener : -1;
}
