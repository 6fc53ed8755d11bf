/* The decision functions for names and addresses. Nothing here opens a socket. */
#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "enforcer/lib/match/host.h"
#include "tests/unit/support/policies.h"

static struct arena arena;

static const struct address *parsed(const char *text)
{
    struct address *address = arena_alloc(&arena, 1, sizeof(*address));
    assert_true(inet_pton(AF_INET6, text, address) == 1 ||
                inet_pton(AF_INET6, arena_format(&arena, "::ffff:%s", text), address) == 1);
    return address;
}

static void addresses_are_classified(void **state)
{
    (void)state;
    static const char *const examples[][6] = {
        [ADDRESS_PUBLIC] = {"203.0.113.1", "172.32.0.0", "100.128.0.0", "2001:db8::1",
                            "64:ff9b::cb00:7101"},
        [ADDRESS_PRIVATE] = {"10.0.0.1", "172.31.255.255", "192.168.0.1", "100.64.0.0", "fd00::1"},
        [ADDRESS_LOOPBACK] = {"127.9.9.9", "0.0.0.0", "::", "::1"},
        [ADDRESS_NEVER] = {"169.254.0.1", "224.0.0.1", "fe80::1", "ff02::1", "64:ff9b::a00:1"},
    };
    for (size_t class = 0; class < COUNT_OF(examples); class ++)
        for (const char *const *text = examples[class]; *text != NULL; text++)
            assert_int_equal(address_classify(parsed(*text)), class);
}

static void wildcards_cover_what_is_beneath_but_for_denials(void **state)
{
    (void)state;
    const struct bundle *bundle =
        compile_rules(&arena, ARCH_NATIVE, "connect *.a.test\ndeny connect *.b.a.test");
    assert_int_equal(match_name(&bundle->policy, "x.y.a.test", 443).protocols, PROTOCOL_TLS);
    assert_int_equal(match_name(&bundle->policy, "b.a.test", 443).protocols, PROTOCOL_TLS);
    assert_int_equal(match_name(&bundle->policy, "b.a.test", 444).protocols, 0);
    assert_int_equal(match_name(&bundle->policy, "a.test", 443).protocols, 0);
    assert_int_equal(match_name(&bundle->policy, "xa.test", 443).protocols, 0);
    assert_int_equal(match_name(&bundle->policy, "x.b.a.test", 443).protocols, 0);
    assert_ptr_not_equal(stand_in_for_name(bundle, "x.b.a.test"),
                         stand_in_for_name(bundle, "b.a.test"));
}

static void ranges_grant_no_loopback_stand_in_or_other_family(void **state)
{
    (void)state;
    const struct bundle *bundle =
        compile_rules(&arena, ARCH_NATIVE, "connect 0.0.0.0/0:80, [::]/0:81");
    origin_id origin = 0;
    assert_int_equal(match_dial(bundle, parsed("203.0.113.1"), 80, PROTOCOL_TCP, &origin),
                     ROUTE_OUT);
    assert_int_equal(match_dial(bundle, parsed("203.0.113.1"), 81, PROTOCOL_TCP, &origin),
                     ROUTE_REFUSED);
    assert_int_equal(match_dial(bundle, parsed("198.18.0.9"), 80, PROTOCOL_TCP, &origin),
                     ROUTE_REFUSED);
    assert_int_equal(match_dial(bundle, parsed("0.0.0.0"), 80, PROTOCOL_TCP, &origin),
                     ROUTE_INSIDE);
    assert_int_equal(match_dial(bundle, parsed("::1"), 81, PROTOCOL_TCP, &origin), ROUTE_INSIDE);
}

static void blocks_shrink_until_all_wildcards_fit(void **state)
{
    (void)state;
    const char *rules = "";
    for (int i = 0; i < 32; i++) {
        rules = arena_format(&arena, "%sconnect *.w%d.test\n", rules, i);
        const struct bundle *bundle = compile_rules(&arena, ARCH_NATIVE, rules);
        assert_int_equal(bundle->stand_ins.items[i].count, i < 31 ? 4096 : 2048);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_classified),
        cmocka_unit_test(wildcards_cover_what_is_beneath_but_for_denials),
        cmocka_unit_test(ranges_grant_no_loopback_stand_in_or_other_family),
        cmocka_unit_test(blocks_shrink_until_all_wildcards_fit),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
