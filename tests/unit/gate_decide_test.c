/* The gate's decisions: the addresses that a name may lead to, stand-ins, and budgets. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "compiler/back/compile.h"
#include "enforcer/services/gate/decide/meter.h"
#include "enforcer/services/gate/decide/names.h"

static struct arena arena;

static const struct bundle *compile(const char *text)
{
    const struct compilation *result =
        compile_text(&arena, "p.ambit", text, strlen(text), ARCH_NATIVE);
    assert_non_null(result->bytes);
    return &result->bundle;
}

static struct address ipv4(uint32_t number)
{
    return (struct address){{[10] = 0xff, 0xff, number >> 24, number >> 16, number >> 8, number}};
}

static void a_name_may_not_lead_everywhere(void **state)
{
    (void)state;
    static const struct {
        const char *address;
        enum cause plain;
        enum cause marked_private;
    } cases[] = {
        {"192.0.2.1", CAUSE_NONE, CAUSE_NONE},
        {"[2001:db8::1]", CAUSE_NONE, CAUSE_NONE},
        {"172.32.0.1", CAUSE_NONE, CAUSE_NONE},
        {"172.31.255.255", CAUSE_PRIVATE, CAUSE_NONE},
        {"192.168.0.1", CAUSE_PRIVATE, CAUSE_NONE},
        {"100.64.0.1", CAUSE_PRIVATE, CAUSE_NONE},
        {"127.0.0.1", CAUSE_PRIVATE, CAUSE_NONE},
        {"0.0.0.0", CAUSE_PRIVATE, CAUSE_NONE},
        {"[::]", CAUSE_PRIVATE, CAUSE_NONE},
        {"[fd00::1]", CAUSE_PRIVATE, CAUSE_NONE},
        {"169.254.1.1", CAUSE_LINK_LOCAL, CAUSE_LINK_LOCAL},
        {"[::ffff:169.254.1.1]", CAUSE_LINK_LOCAL, CAUSE_LINK_LOCAL},
        {"[fe80::1]", CAUSE_LINK_LOCAL, CAUSE_LINK_LOCAL},
        {"224.0.0.1", CAUSE_LINK_LOCAL, CAUSE_LINK_LOCAL},
        {"10.1.2.3", CAUSE_DENIED, CAUSE_DENIED},
    };
    /* A rule for an address opens it to those who dial it, and not to names. */
    const struct bundle *bundle =
        compile("ambit 1\nconnect a.test, 192.168.0.1, localhost:443\ndeny connect 10.0.0.0/8\n");
    const struct site site = {.name = "a.test", .port = 443};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct authority found;
        assert_true(authority_read(cases[i].address, strlen(cases[i].address), &found));
        assert_int_equal(site_screen(&bundle->policy, &site, &found.address, false).cause,
                         cases[i].plain);
        assert_int_equal(site_screen(&bundle->policy, &site, &found.address, true).cause,
                         cases[i].marked_private);
    }
}

static void a_name_exists_while_any_port_is_open(void **state)
{
    (void)state;
    static struct names names;
    names_init(&names, compile("ambit 1\nconnect *.w.test:10-20\n"
                               "deny connect a.w.test:10-14, a.w.test:16-65535\n"
                               "deny connect b.w.test:10-15, b.w.test:16-20, c.w.test\n"));
    assert_int_equal(names_rule(&names, "a.w.test").cause, CAUSE_NONE);
    assert_int_equal(names_rule(&names, "b.w.test").cause, CAUSE_DENIED);
    assert_int_equal(names_rule(&names, "c.w.test").cause, CAUSE_DENIED);
    assert_int_equal(names_rule(&names, "w.test").cause, CAUSE_NO_RULE);

    const uint32_t number = names_assign(&names, "x.w.test");
    const struct address first = ipv4(number);
    const struct address second = ipv4(names_assign(&names, "y.w.test"));
    assert_int_equal(names_assign(&names, "x.w.test"), number);
    assert_string_equal(names_at(&names, &first), "x.w.test");
    assert_string_equal(names_at(&names, &second), "y.w.test");
}

static void a_rate_slides_and_a_refusal_costs_nothing(void **state)
{
    (void)state;
    static const struct budget rate = {.rate = 2, .period = 60};
    static const struct budget total = {.total = 4};
    static struct meter by_total;
    static struct meter by_rate;
    meter_init(&by_total, &total, 1);
    meter_init(&by_rate, &rate, 2);
    const struct meters both = {(struct meter *[]){&by_total, &by_rate}, 2};

    assert_null(meters_use(&both, 0));
    assert_null(meters_use(&both, 50));
    assert_ptr_equal(meters_use(&both, 59), &by_rate);
    assert_null(meters_use(&both, 60));
    assert_ptr_equal(meters_use(&both, 109), &by_rate);
    assert_null(meters_use(&both, 110));
    assert_ptr_equal(meters_use(&both, 1000), &by_total);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_may_not_lead_everywhere),
        cmocka_unit_test(a_name_exists_while_any_port_is_open),
        cmocka_unit_test(a_rate_slides_and_a_refusal_costs_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
