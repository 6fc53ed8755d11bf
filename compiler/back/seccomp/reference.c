/*
 * This file has libseccomp compile a plan: one program for the numbers, then one for each argument
 * check, since libseccomp gives overlapping rules no order.
 */
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <string.h>
#include <unistd.h>

#include "compiler/back/seccomp/filter_plan.h"
#include "compiler/front/syscalls/checks.h"

enum {
    API_LEVEL = 6 /* stated, or libseccomp would ask the kernel that the compiler runs on */
};

/* Comparisons of which one must hold. A libseccomp rule can only say "and". */
typedef TABLE(struct scmp_arg_cmp) alternatives;

struct builder {
    struct arena *arena;
    enum bundle_arch arch;
    seccomp_stack *stack;
    int pipe[2]; /* libseccomp exports only to a descriptor */
    scmp_filter_ctx context;
    int error; /* the first negative errno */
};

static void keep_error(struct builder *builder, int result)
{
    if (builder->error == 0 && result < 0)
        builder->error = result;
}

static void begin(struct builder *builder, uint32_t fallback)
{
    builder->context = seccomp_init(fallback);
    keep_error(builder, builder->context == NULL ? -ENOMEM : 0);
    keep_error(builder,
               seccomp_attr_set(builder->context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
}

/*
 * libseccomp takes a number that it has no name for only on its native architecture. So rules go
 * in as native ones with the target's numbers, and the opening test is then pointed at the target.
 */
static void finish(struct builder *builder)
{
    struct sock_filter code[BPF_MAXINSNS];
    keep_error(builder, seccomp_export_bpf(builder->context, builder->pipe[1]));
    seccomp_release(builder->context);
    const ssize_t size = read(builder->pipe[0], code, sizeof(code));
    if (size < (ssize_t)(2 * sizeof(*code)) || code[1].k != seccomp_arch_native()) {
        keep_error(builder, -EPROTO);
        return;
    }
    code[1].k = filter_audit_arch(builder->arch);

    const size_t count = (size_t)size / sizeof(*code);
    void *copy =
        memcpy(arena_alloc(builder->arena, count, sizeof(*code)), code, count * sizeof(*code));
    *APPEND(builder->arena, *builder->stack) = (seccomp_program){copy, count};
}

static void add_masked(struct arena *arena, alternatives *list, const struct condition *condition,
                       uint32_t mask, uint32_t value)
{
    *APPEND(arena, *list) = SCMP_CMP64(condition->argument, SCMP_CMP_MASKED_EQ, mask, value);
}

/* Covers what the condition's values leave free among the `size` numbers from `first`. */
static void add_gaps(struct arena *arena, alternatives *list, const struct condition *condition,
                     uint32_t first, uint32_t size)
{
    bool taken = false;
    for (size_t i = 0; i < condition->count; i++)
        taken |= condition->values[i] - first < size;
    if (!taken) {
        add_masked(arena, list, condition, condition->mask & ~(size - 1), first);
    } else if (size > 1) {
        add_gaps(arena, list, condition, first, size / 2);
        add_gaps(arena, list, condition, first + size / 2, size / 2);
    }
}

static uint32_t power_above_values(const struct condition *condition)
{
    uint32_t power = 1;
    for (size_t i = 0; i < condition->count; i++)
        while (power <= condition->values[i])
            power *= 2;
    return power;
}

static alternatives expand_condition(struct arena *arena, const struct condition *condition)
{
    alternatives list = {0};
    if (condition->test == TEST_ANY_BIT) {
        for (uint32_t bit = 1; bit != 0; bit <<= 1)
            if (condition->mask & bit)
                add_masked(arena, &list, condition, bit, bit);
    } else if (condition->test == TEST_ONE_OF) {
        for (size_t i = 0; i < condition->count; i++)
            add_masked(arena, &list, condition, condition->mask, condition->values[i]);
    } else if (condition->test == TEST_NONE_OF) {
        add_gaps(arena, &list, condition, 0, condition->mask + 1);
    } else {
        const uint32_t power = power_above_values(condition);
        add_gaps(arena, &list, condition, 0, power);
        *APPEND(arena, list) = SCMP_CMP64(condition->argument, SCMP_CMP_GE, power, 0);
    }
    return list;
}

/* One rule for each way to pick an alternative from every condition. */
static void add_check(struct builder *builder, int number, const struct check *check)
{
    alternatives lists[CHECK_CONDITIONS];
    unsigned count = 0;
    size_t rules = 1;
    for (; count < CHECK_CONDITIONS && check->conditions[count].test != TEST_END; count++) {
        lists[count] = expand_condition(builder->arena, &check->conditions[count]);
        rules *= lists[count].count;
    }

    begin(builder, SCMP_ACT_ALLOW);
    for (size_t rule = 0; rule < rules; rule++) {
        struct scmp_arg_cmp picked[CHECK_CONDITIONS];
        for (size_t i = 0, rest = rule; i < count; rest /= lists[i++].count)
            picked[i] = lists[i].items[rest % lists[i].count];
        keep_error(builder,
                   seccomp_rule_add_exact_array(builder->context, SCMP_ACT_ERRNO(check->error),
                                                number, count, picked));
    }
    finish(builder);
}

static void add_numbers(struct builder *builder, const struct filter_plan *plan)
{
    begin(builder, plan->fallback);
    /* From the top down, since libseccomp searches its sorted list from the lowest number. */
    for (int number = CALL_NUMBERS - 1; number >= 0; number--)
        if (plan->calls[number].action != plan->fallback)
            keep_error(builder, seccomp_rule_add_exact(builder->context, plan->calls[number].action,
                                                       number, 0));
    finish(builder);
}

/* libseccomp has this test only where it is native to x86-64. */
static seccomp_program x32_test(void)
{
    static const struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UINT32_MAX, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return (seccomp_program){code, COUNT_OF(code)};
}

int filter_reference(struct arena *arena, const struct filter_plan *plan, seccomp_stack *stack)
{
    struct builder builder = {.arena = arena, .arch = plan->arch, .stack = stack};
    if (pipe2(builder.pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return -errno;
    keep_error(&builder, seccomp_api_set(API_LEVEL));

    *APPEND(arena, *stack) = x32_test();
    add_numbers(&builder, plan);
    for (int number = 0; number < CALL_NUMBERS; number++)
        for (size_t i = 0; i < syscall_check_count; i++)
            if (plan->calls[number].checks >> i & 1)
                add_check(&builder, number, &syscall_checks[i]);
    close(builder.pipe[0]);
    close(builder.pipe[1]);
    return builder.error;
}
