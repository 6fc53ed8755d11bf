/*
 * This file lays a plan out as a binary search over ranges of call numbers.
 *
 * Classic BPF jumps only forwards, so the program is written from its end, and every target exists
 * before the jump to it. A call with no check reads only the architecture and the number, which
 * lets the kernel answer it from its bitmap without running the program.
 */
#include <linux/audit.h>

#include "compiler/back/seccomp/filter_plan.h"
#include "compiler/front/syscalls/checks.h"

/* An instruction's distance from the end of the program. */
typedef uint32_t label;

struct writer {
    struct arena *arena;
    seccomp_program reversed;
};

/* The numbers from `first` to the start of the next range. */
struct range {
    uint32_t first;
    label target;
};

uint32_t filter_audit_arch(enum bundle_arch arch)
{
    return arch == ARCH_X86_64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64;
}

static label put(struct writer *writer, struct sock_filter instruction)
{
    *APPEND(writer->arena, writer->reversed) = instruction;
    return (label)writer->reversed.count - 1;
}

static label statement(struct writer *writer, uint16_t code, uint32_t operand)
{
    return put(writer, (struct sock_filter)BPF_STMT(code, operand));
}

static uint32_t distance(const struct writer *writer, label target)
{
    return (uint32_t)writer->reversed.count - 1 - target;
}

static label answer(struct writer *writer, uint32_t action)
{
    FOR_EACH(instruction, writer->reversed)
        if (instruction->code == (BPF_RET | BPF_K) && instruction->k == action)
            return (label)(instruction - writer->reversed.items);
    return statement(writer, BPF_RET | BPF_K, action);
}

/* A conditional jump has 8 bits of reach, and its other target may need a step in between too. */
static label within_reach(struct writer *writer, label target)
{
    if (distance(writer, target) < UINT8_MAX)
        return target;
    return statement(writer, BPF_JMP | BPF_JA, distance(writer, target));
}

static label branch(struct writer *writer, uint16_t test, uint32_t operand, label yes, label no)
{
    yes = within_reach(writer, yes);
    no = within_reach(writer, no);
    return put(writer, (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, operand,
                                                    (uint8_t)distance(writer, yes),
                                                    (uint8_t)distance(writer, no)));
}

/* Falls through to the instruction written last. */
static label load(struct writer *writer, size_t offset)
{
    return statement(writer, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static label write_condition(struct writer *writer, const struct condition *condition, label holds,
                             label fails)
{
    const size_t lower =
        offsetof(struct seccomp_data, args) + sizeof(uint64_t) * condition->argument;
    if (condition->test == TEST_ANY_BIT) {
        branch(writer, BPF_JSET, condition->mask, holds, fails);
        return load(writer, lower);
    }

    const label found = condition->test == TEST_ONE_OF ? holds : fails;
    label next = condition->test == TEST_ONE_OF ? fails : holds;
    for (size_t i = condition->count; i-- > 0;)
        next = branch(writer, BPF_JEQ, condition->values[i], found, next);
    if (condition->mask != UINT32_MAX)
        statement(writer, BPF_ALU | BPF_AND | BPF_K, condition->mask);
    next = load(writer, lower);
    if (condition->test != TEST_WHOLE_NONE_OF)
        return next;
    branch(writer, BPF_JEQ, 0, next, holds);
    return load(writer, lower + sizeof(uint32_t));
}

static label write_check(struct writer *writer, const struct check *check, label passed)
{
    label next = answer(writer, SECCOMP_RET_ERRNO | (uint32_t)check->error);
    for (size_t i = CHECK_CONDITIONS; i-- > 0;)
        if (check->conditions[i].test != TEST_END)
            next = write_condition(writer, &check->conditions[i], next, passed);
    return next;
}

static label write_call(struct writer *writer, const struct planned_call *call)
{
    label next = answer(writer, call->action);
    for (size_t i = syscall_check_count; call->checks != 0 && i-- > 0;)
        if (call->checks >> i & 1)
            next = write_check(writer, &syscall_checks[i], next);
    return next;
}

/* Whether every second range is a single number, and all the others have the same target. */
static bool is_uniform_but_for_singles(const struct range *ranges, size_t count)
{
    for (size_t i = 1; i < count; i += 2)
        if (i + 1 == count || ranges[i + 1].first != ranges[i].first + 1 ||
            ranges[i + 1].target != ranges[0].target)
            return false;
    return true;
}

static label write_search(struct writer *writer, const struct range *ranges, size_t count)
{
    enum {
        MOST_IN_A_ROW = 9 /* ranges, which take four comparisons */
    };
    if (count <= MOST_IN_A_ROW && is_uniform_but_for_singles(ranges, count)) {
        label next = ranges[0].target;
        for (size_t i = 1; i < count; i += 2)
            next = branch(writer, BPF_JEQ, ranges[i].first, ranges[i].target, next);
        return next;
    }
    const size_t half = count / 2;
    const label upper = write_search(writer, ranges + half, count - half);
    const label lower = write_search(writer, ranges, half);
    return branch(writer, BPF_JGE, ranges[half].first, upper, lower);
}

static label write_calls(struct writer *writer, const struct filter_plan *plan)
{
    const struct planned_call beyond = {.action = plan->fallback};
    struct range ranges[CALL_NUMBERS + 1];
    size_t count = 0;
    for (uint32_t number = 0; number <= CALL_NUMBERS; number++) {
        const label target =
            write_call(writer, number < CALL_NUMBERS ? &plan->calls[number] : &beyond);
        if (count == 0 || ranges[count - 1].target != target)
            ranges[count++] = (struct range){number, target};
    }
    return write_search(writer, ranges, count);
}

seccomp_program filter_compact(struct arena *arena, const struct filter_plan *plan)
{
    struct writer writer = {.arena = arena};
    const label calls = write_calls(&writer, plan);
    const label kill = answer(&writer, SECCOMP_RET_KILL_PROCESS);

    /* A tracer skips a call by changing its number to -1. */
    const label high = branch(&writer, BPF_JEQ, UINT32_MAX, answer(&writer, plan->fallback), kill);
    branch(&writer, BPF_JGE, X32_BIT, high, calls);
    const label native = load(&writer, offsetof(struct seccomp_data, nr));
    branch(&writer, BPF_JEQ, filter_audit_arch(plan->arch), native, kill);
    load(&writer, offsetof(struct seccomp_data, arch));

    const size_t count = writer.reversed.count;
    struct sock_filter *program = arena_alloc(arena, count, sizeof(*program));
    for (size_t i = 0; i < count; i++)
        program[i] = writer.reversed.items[count - 1 - i];
    return (seccomp_program){program, count};
}
