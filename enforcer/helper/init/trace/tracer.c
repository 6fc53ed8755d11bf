#include "enforcer/helper/init/trace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "enforcer/base/fail.h"
#include "enforcer/helper/init/confine.h"
#include "enforcer/helper/init/dial.h"
#include "enforcer/helper/init/trace/access.h"
#include "enforcer/match/call.h"

#define NATIVE (ARCH_NATIVE == ARCH_X86_64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64)
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)

enum {
    ADOPTION_NS = 500000
};

typedef LIST(struct sock_filter) draft_program;

/* Shared between init and the command, until its `execve`. */
static struct handover {
    int listener;
    _Atomic pid_t holder;
} * handover;

int tracer_prepare(void)
{
    const struct itimerspec ticks = {{0, ADOPTION_NS}, {0, ADOPTION_NS}};
    handover =
        mmap(NULL, sizeof(*handover), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (handover == MAP_FAILED)
        fail("cannot prepare --trace: %m");
    const int timer = must(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "prepare --trace");
    must(timerfd_settime(timer, 0, &ticks, NULL), "prepare --trace");
    return timer;
}

static void add(draft_program *program, const struct sock_filter *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *PUSH(*program) = steps[i];
}

static void add_watched(draft_program *program, uint32_t number)
{
    const struct sock_filter steps[] = {SKIP_UNLESS(BPF_JEQ, number, 1),
                                        ANSWER(SECCOMP_RET_USER_NOTIF)};
    add(program, steps, COUNT_OF(steps));
}

/*
 * The kernel refuses a second listener only while the first is open. In the moment after init's
 * death the workload could make its own, and let refused calls go on; so the program refuses too.
 */
static void add_no_listener(draft_program *program, const struct bundle *bundle)
{
    const struct seccomp_data call = {
        .nr = SYS_seccomp,
        .arch = NATIVE,
        .args = {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER}};
    const uint32_t action = filter_run(bundle->seccomp, &call);
    const struct sock_filter steps[] = {
        SKIP_UNLESS(BPF_JEQ, SYS_seccomp, 3),
        LOAD(args[1]),
        SKIP_UNLESS(BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, 1),
        ANSWER(action == SECCOMP_RET_ALLOW ? SECCOMP_RET_ERRNO | EBUSY : action),
    };
    add(program, steps, COUNT_OF(steps));
}

/* What it does not answer, and every call of another architecture, goes on to the allowlist. */
static void add_opening(draft_program *program, const struct launch *launch)
{
    const struct sock_filter steps[] = {LOAD(arch), SKIP_UNLESS(BPF_JEQ, NATIVE, 0), LOAD(nr)};
    add(program, steps, COUNT_OF(steps));
    add_watched(program, SYS_execve);
    add_watched(program, SYS_execveat);
    if (dial_is_watched(launch))
        add_watched(program, SYS_connect);
    if (dial_is_watched(launch) && !launch->gated)
        add_watched(program, SYS_sendmmsg);
    for (size_t i = 0; i < file_call_count; i++)
        add_watched(program, (uint32_t)file_calls[i].number);
    add_no_listener(program, &launch->bundle);
    program->items[1].jf = (uint8_t)(program->count - 2);
}

static seccomp_program make_program(const struct launch *launch)
{
    draft_program program = {0};
    add_opening(&program, launch);
    FOR_EACH(step, launch->bundle.seccomp) {
        const bool refuses = step->code == (BPF_RET | BPF_K) &&
                             (step->k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
        *PUSH(program) = refuses ? (struct sock_filter)ANSWER(SECCOMP_RET_USER_NOTIF) : *step;
    }
    return (seccomp_program){program.items, program.count};
}

void tracer_install(const struct launch *launch)
{
    const seccomp_program program = make_program(launch);
    const pid_t self = getpid();
    const long listener = seccomp_install(&program, SECCOMP_FILTER_FLAG_NEW_LISTENER |
                                                        SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    if (listener < 0 && errno == EBUSY)
        fail("--trace needs to watch the workload, but an outer sandbox already does and only one "
             "can; trace that one");
    handover->listener = must(listener, "load the seccomp filter for --trace");
    handover->holder = self;
}

bool tracer_adopt(int timer)
{
    static const char action[] = "take the listener for --trace from the command";
    uint64_t ticks = 0;
    must(read(timer, &ticks, sizeof(ticks)), action);
    if (handover->holder == 0)
        return false;
    CLOSING const int holder = must(pidfd_open(handover->holder, 0), action);
    CLOSING const int listener = must(pidfd_getfd(holder, handover->listener, 0), action);
    must(dup3(listener, timer, O_CLOEXEC), action);
    return true;
}
