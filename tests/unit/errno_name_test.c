/* The table of error names, against glibc's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "enforcer/lib/host/errno_name.h"

static void every_number_has_the_name_that_glibc_gives_it(void **state)
{
    (void)state;
    assert_null(errno_name(-1));
    for (int error = 0; error < 4096; error++) {
        const char *expected = strerrorname_np(error);
        if (expected == NULL)
            assert_null(errno_name(error));
        else
            assert_string_equal(errno_name(error), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_number_has_the_name_that_glibc_gives_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
