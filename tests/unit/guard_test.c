/* Which arguments a guard objects to. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "enforcer/lib/match/guard.h"
#include "tests/unit/support/policies.h"

static struct arena arena;

struct example {
    const char *guard;
    const char *arguments[4];
    bool objects;
};

static void check(const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        const char *rules = arena_format(&arena, "run tool\nguard tool %s", example->guard);
        const struct policy *policy = &compile_rules(&arena, ARCH_NATIVE, rules)->policy;
        if (guard_objects(policy, &policy->guards.items[0], example->arguments) != example->objects)
            fail_msg("example %td, `%s`", example - examples, example->guard);
    }
}

static void deny_and_ask_need_all_their_words(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"deny push --force", {"push", "--force"}, true},
        {"deny push --force", {"--force", "origin", "push"}, true},
        {"deny push --force", {"push"}, false},
        {"deny push --force", {"push", "--force-with-lease"}, false},
        {"deny push --force", {"push --force"}, false},
        {"deny push --force*", {"push", "--force-with-lease"}, true},
        {"deny push --force*", {"push", "--forc"}, false},
        {"deny push", {"PUSH", "push\n", ""}, false},
        {"deny \"a b\"", {"a b"}, true},
        {"deny \"a b\"", {"a", "b"}, false},
        {"deny *", {""}, true},
        {"deny *", {NULL}, false},
        {"ask *", {NULL}, true},
        {"ask *", {"any"}, true},
        {"ask push*", {NULL}, false},
        {"ask push", {"-C", ".", "push"}, true},
        {"ask push", {"pull"}, false},
    };
    check(examples, COUNT_OF(examples));
}

static void short_options_match_in_any_grouping(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"deny -rf", {"-fr"}, true},
        {"deny -rf", {"-r", "file", "-f"}, true},
        {"deny -rf", {"-vrif"}, true},
        {"deny -r -f", {"-rf"}, true},
        {"deny -rf", {"-r", "f"}, false},
        {"deny -rf", {"-Rf"}, false},
        {"deny -rf", {"--rf", "--force"}, false},
        {"deny -rf", {"-r", "-o/tmp/f"}, false},
        {"deny -delete", {".", "-delete"}, true},
        {"deny -delete", {"-depth", "-ls"}, false},
        {"deny -", {"-"}, true},
        {"deny -", {"-a"}, false},
    };
    check(examples, COUNT_OF(examples));
}

static void only_needs_one_beginning(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"only status, stash list", {"status", "-s"}, false},
        {"only status, stash list", {"stash", "list"}, false},
        {"only status, stash list", {"stash"}, true},
        {"only status, stash list", {"list"}, true},
        {"only status, stash list", {"-c", "x", "status"}, true},
        {"only status, stash list", {NULL}, true},
        {"only stash list, status", {"stash", "status"}, true},
        {"only run test*", {"run", "test:unit"}, false},
        {"only -l", {"-lf"}, true},
    };
    check(examples, COUNT_OF(examples));
}

static void budgets_never_object(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"rate 1/min", {"a"}, false},
        {"total 1", {NULL}, false},
    };
    check(examples, COUNT_OF(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deny_and_ask_need_all_their_words),
        cmocka_unit_test(short_options_match_in_any_grouping),
        cmocka_unit_test(only_needs_one_beginning),
        cmocka_unit_test(budgets_never_object),
    };
    return cmocka_run_group_tests_name("guard", tests, NULL, NULL);
}
