/* The compiler's entry point, and the bundle's round trip. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "compiler/back/compile.h"
#include "compiler/back/writer.h"
#include "compiler/front/resolve/resolve.h"

static const char sample[] = "ambit 1\nuse std/base\nparam w\nwrite $w\nrun ls\nguard ls deny -R\n"
                             "connect a.test, *.b.test:80\nlisten 80\nlimit memory 1G\n"
                             "expect allow run ls -l \"a b\"\nexpect deny connect A.test:22 tcp\n";

static struct arena arena;

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static const struct compilation *compile_sample(void)
{
    const struct compilation *result =
        compile_text(&arena, "p.ambit", sample, strlen(sample), ARCH_NATIVE);
    assert_non_null(result->bytes);
    return result;
}

static void expectations_are_typed(void **state)
{
    (void)state;
    const expectation_table found = compile_sample()->expectations;
    assert_int_equal(found.count, 2);
    assert_int_equal(found.items[0].verdict, EXPECT_ALLOW);
    assert_string_equal(found.items[0].text, "run ls -l \"a b\"");
    assert_string_equal(found.items[0].request.subject, "ls");
    assert_string_equal(found.items[0].request.arguments.items[1], "a b");
    assert_int_equal(found.items[1].verdict, EXPECT_DENY);
    assert_int_equal(found.items[1].request.kind, REQUEST_CONNECT);
    assert_string_equal(found.items[1].request.target.name, "a.test");
    assert_int_equal(found.items[1].request.target.port_low, 22);
    assert_int_equal(found.items[1].request.protocol, PROTOCOL_TCP);
}

static void a_request_rule_brings_its_host(void **state)
{
    (void)state;
    const char text[] = "ambit 1\nrequest get https://A.test/v1/* total 5\nsecret K for a.test\n";
    struct diagnostics diagnostics = {.arena = &arena};
    const struct policy *policy =
        &resolve(load_policy("p", text, strlen(text), &diagnostics), &diagnostics)->policy;
    assert_int_equal(policy->hosts.count, 1);
    assert_int_equal(policy->hosts.items[0].protocols, PROTOCOL_REQUESTS);
    assert_int_equal(policy->hosts.items[0].budget.total, 0);
    assert_string_equal(policy_text(policy, policy->requests.items[0].method), "GET");
    assert_string_equal(policy_text(policy, policy->requests.items[0].path), "/v1/*");
    assert_int_equal(policy->requests.items[0].budget.total, 5);
    assert_int_equal(policy->secrets.items[0].port, 443);
}

static void writing_what_was_read_gives_the_same_bytes(void **state)
{
    (void)state;
    const struct compilation *result = compile_sample();
    struct bundle bundle = result->bundle;
    size_t size = 0;
    const uint8_t *bytes = bundle_write(&arena, &bundle, &size);
    assert_int_equal(size, result->size);
    assert_memory_equal(bytes, result->bytes, size);
}

static void any_damage_is_refused(void **state)
{
    (void)state;
    const struct compilation *result = compile_sample();
    uint8_t *bytes = memcpy(arena_alloc(&arena, result->size, 1), result->bytes, result->size);
    unsigned short seed[3] = {1, 2, 3};
    struct bundle bundle;
    for (size_t round = 0; round < 1000; round++) {
        const size_t at = round < 200 ? round : (size_t)nrand48(seed) % result->size;
        bytes[at] ^= (uint8_t)(1 + nrand48(seed) % 255);
        assert_non_null(bundle_read(bytes, result->size, &bundle));
        bytes[at] = result->bytes[at];
        assert_non_null(bundle_read(bytes, at, &bundle));
    }
    assert_null(bundle_read(bytes, result->size, &bundle));
}

static void a_damaged_policy_gives_a_bundle_or_a_located_error(void **state)
{
    (void)state;
    static const char noise[] = "\"\\#, \n\r$*~/:[]-.0\xff\xc3";
    unsigned short seed[3] = {4, 5, 6};
    for (int round = 0; round < 300; round++) {
        char *text = arena_copy(&arena, sample, strlen(sample));
        for (int i = 0; i <= round % 4; i++) {
            const size_t at = (size_t)nrand48(seed) % strlen(sample);
            text[at] = noise[(size_t)nrand48(seed) % strlen(noise)];
        }
        const struct compilation *result =
            compile_text(&arena, "p.ambit", text, strlen(text), ARCH_NATIVE);
        assert_true((result->bytes == NULL) == (result->diagnostics.errors > 0));
        FOR_EACH(found, result->diagnostics.list)
            assert_true(found->span.offset + found->span.length <= found->span.source->size);
        arena_free(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expectations_are_typed),
        cmocka_unit_test(a_request_rule_brings_its_host),
        cmocka_unit_test(writing_what_was_read_gives_the_same_bytes),
        cmocka_unit_test(any_damage_is_refused),
        cmocka_unit_test(a_damaged_policy_gives_a_bundle_or_a_located_error),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
