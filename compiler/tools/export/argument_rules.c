/*
 * This file rewrites ordered argument checks as rules that do not overlap, by subtracting each
 * refusal from what is allowed.
 */
#include "compiler/tools/export/argument_rules.h"

typedef TABLE(struct argument_test) test_list;

static struct argument_test masked(uint64_t mask, uint64_t value)
{
    return (struct argument_test){mask, value, false};
}

static bool tests_meet(const struct argument_test *a, const struct argument_test *b)
{
    return ((a->value ^ b->value) & a->mask & b->mask) == 0;
}

static test_list among_values(struct arena *arena, const struct condition *condition, uint64_t mask)
{
    test_list list = {0};
    for (size_t i = 0; i < condition->count; i++)
        *APPEND(arena, list) = masked(mask, condition->values[i]);
    return list;
}

/* Covers what the values leave of `block`, by halving it on the highest bit that is still free. */
static void add_others(struct arena *arena, test_list *list, const struct condition *condition,
                       struct argument_test block)
{
    bool taken = false;
    for (size_t i = 0; i < condition->count; i++)
        taken |= (condition->values[i] & block.mask) == block.value;
    const uint32_t free_bits = condition->mask & ~(uint32_t)block.mask;
    if (!taken) {
        *APPEND(arena, *list) = block;
    } else if (free_bits != 0) {
        const uint32_t bit = 1U << (31 - __builtin_clz(free_bits));
        add_others(arena, list, condition, masked(block.mask | bit, block.value));
        add_others(arena, list, condition, masked(block.mask | bit, block.value | bit));
    }
}

/* Tests of which one holds exactly when the condition does. */
static test_list holding(struct arena *arena, const struct condition *condition)
{
    test_list list = {0};
    if (condition->test == TEST_ONE_OF)
        return among_values(arena, condition, condition->mask);
    if (condition->test == TEST_ANY_BIT) {
        for (uint32_t bit = 1; bit != 0; bit <<= 1)
            if (condition->mask & bit)
                *APPEND(arena, list) = masked(bit, bit);
    } else if (condition->test == TEST_NONE_OF) {
        add_others(arena, &list, condition, masked(0, 0));
    } else {
        uint32_t power = 1;
        for (size_t i = 0; i < condition->count; i++)
            while (power <= condition->values[i])
                power *= 2;
        add_others(arena, &list, condition, masked(condition->mask & ~(power - 1), 0));
        *APPEND(arena, list) = (struct argument_test){.value = power, .at_least = true};
    }
    return list;
}

/* The same for when it does not. */
static test_list failing(struct arena *arena, const struct condition *condition)
{
    test_list list = {0};
    if (condition->test == TEST_ANY_BIT)
        *APPEND(arena, list) = masked(condition->mask, 0);
    else if (condition->test == TEST_ONE_OF)
        add_others(arena, &list, condition, masked(0, 0));
    else
        list = among_values(arena, condition,
                            condition->test == TEST_NONE_OF ? condition->mask : UINT64_MAX);
    return list;
}

/* Adds to `out` each rule as narrowed by each test that can hold with it. */
static void narrow(struct arena *arena, argument_rules rules, uint32_t argument, test_list tests,
                   argument_rules *out)
{
    FOR_EACH(rule, rules) {
        const struct argument_test *old = &rule->tests[argument];
        FOR_EACH(test, tests) {
            if (!tests_meet(old, test))
                continue;
            struct argument_rule *added = APPEND(arena, *out);
            *added = *rule;
            added->tests[argument] = (struct argument_test){
                old->mask | test->mask, old->value | test->value, test->at_least};
        }
    }
}

static size_t count_conditions(const struct check *check)
{
    size_t count = 0;
    while (count < CHECK_CONDITIONS && check->conditions[count].test != TEST_END)
        count++;
    return count;
}

static argument_rules just(struct arena *arena, struct argument_rule rule)
{
    argument_rules rules = {0};
    *APPEND(arena, rules) = rule;
    return rules;
}

static argument_rules refusals_of(struct arena *arena, const struct check *check)
{
    argument_rules rules = just(arena, (struct argument_rule){.error = check->error});
    for (size_t i = 0; i < count_conditions(check); i++) {
        const struct condition *condition = &check->conditions[i];
        argument_rules narrowed = {0};
        narrow(arena, rules, condition->argument, holding(arena, condition), &narrowed);
        rules = narrowed;
    }
    return rules;
}

static bool cannot_hold(struct arena *arena, const struct condition *condition,
                        const struct argument_rule *rule)
{
    const struct argument_test *known = &rule->tests[condition->argument];
    const test_list tests = holding(arena, condition);
    FOR_EACH(test, tests)
        if (test->at_least ? known->mask != UINT64_MAX || known->value >= test->value
                           : tests_meet(known, test))
            return false;
    return true;
}

/* Adds to `out` the part of an allowing rule that the check lets pass. */
static void subtract(struct arena *arena, const struct argument_rule *rule,
                     const struct check *check, argument_rules *out)
{
    for (size_t i = 0; i < count_conditions(check); i++) {
        if (cannot_hold(arena, &check->conditions[i], rule)) {
            *APPEND(arena, *out) = *rule;
            return;
        }
    }
    argument_rules rest = just(arena, *rule);
    for (size_t i = 0; i < count_conditions(check); i++) {
        const struct condition *condition = &check->conditions[i];
        narrow(arena, rest, condition->argument, failing(arena, condition), out);
        /* Allowing rules may overlap. Keeping them apart, where it is cheap, keeps them few. */
        if (condition->test == TEST_ONE_OF) {
            argument_rules inside = {0};
            narrow(arena, rest, condition->argument, holding(arena, condition), &inside);
            rest = inside;
        }
    }
}

argument_rules argument_rules_for(struct arena *arena, uint64_t checks)
{
    argument_rules allowed = just(arena, (struct argument_rule){0});
    argument_rules all = {0};
    for (size_t i = 0; i < syscall_check_count; i++) {
        if (!(checks >> i & 1))
            continue;
        const argument_rules refused = refusals_of(arena, &syscall_checks[i]);
        FOR_EACH(rule, refused)
            *APPEND(arena, all) = *rule;
        argument_rules left = {0};
        FOR_EACH(rule, allowed)
            subtract(arena, rule, &syscall_checks[i], &left);
        allowed = left;
    }
    FOR_EACH(rule, allowed)
        *APPEND(arena, all) = *rule;
    return all;
}
