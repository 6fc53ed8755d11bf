/* What grants allow on a path. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/path.h"
#include "tests/unit/support/policies.h"

#define GRANT(name, where)                                                                         \
    {                                                                                              \
        .path = (where), .entry.kind = PATH_##name                                                 \
    }

static struct grants sorted(struct grant *items, size_t count)
{
    qsort(items, count, sizeof(*items), grant_compare);
    return (struct grants){items, count, NULL};
}

/* `rights` is "rwxm", with a dash for each that is missing. */
static void assert_rights(const struct grants *grants, const char *path, const char *rights)
{
    const struct path_verdict verdict = match_path(grants, path);
    const char found[] = {verdict.readable ? 'r' : '-', verdict.writable ? 'w' : '-',
                          verdict.runnable ? 'x' : '-', verdict.mappable ? 'm' : '-', '\0'};
    if (strcmp(found, rights) != 0)
        fail_msg("%s has %s, not %s", path, found, rights);
}

static void the_deepest_tree_wins_and_denials_win_over_all(void **state)
{
    (void)state;
    struct grant items[] = {
        GRANT(WRITE, "/w"),     GRANT(READ, "/w"),      GRANT(READ, "/w/r"),
        GRANT(WRITE, "/w/r/w"), GRANT(PROTECT, "/w/p"), GRANT(WRITE, "/w/p/w"),
        GRANT(HIDE, "/w/h"),    GRANT(RUN, "/w/h/x"),   GRANT(PROTECT, "/elsewhere"),
    };
    const struct grants grants = sorted(items, COUNT_OF(items));
    static const char *const expected[][2] = {
        {"/", "----"},      {"/w", "rw--"},       {"/w2", "----"},
        {"/w/r/a", "r---"}, {"/w/r/w/a", "rw--"}, {"/w/p/w", "r---"},
        {"/w/p.x", "rw--"}, {"/w/h/x", "----"},   {"/elsewhere", "----"},
    };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_rights(&grants, expected[i][0], expected[i][1]);
}

static void code_needs_its_own_grant(void **state)
{
    (void)state;
    struct grant items[] = {
        GRANT(READ, "/usr"),       GRANT(RUN, "/usr/bin"), GRANT(DENY_RUN, "/usr/bin/su"),
        GRANT(LOAD, "/usr/lib"),   GRANT(SCRATCH, "/tmp"), GRANT(RUN, "/tmp/tool"),
        GRANT(DEVICE, "/dev/kvm"),
    };
    struct grants grants = sorted(items, COUNT_OF(items));
    static const char *const expected[][3] = {
        {"/usr/a", "r---", "r-xm"},      {"/usr/bin/ls", "r-xm", "r-xm"},
        {"/usr/bin/su", "r---", "r---"}, {"/usr/lib/a", "r--m", "r-xm"},
        {"/tmp/a", "rw--", "rwxm"},      {"/tmp/tool", "r-xm", "r-xm"},
        {"/dev/kvm", "rw--", "rw--"},    {"/opt", "----", "----"},
    };
    const struct setting any = {0};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        grants.run_any = NULL;
        assert_rights(&grants, expected[i][0], expected[i][1]);
        grants.run_any = &any;
        assert_rights(&grants, expected[i][0], expected[i][2]);
    }
}

/* The precedence rules, with no sorting and no search. */
static const char *plain_rights(const struct grants *grants, const char *path)
{
    size_t deepest[MOUNT_KINDS] = {0};
    FOR_EACH(grant, *grants)
        if (path_within(path, grant->path) && strlen(grant->path) > deepest[grant->entry.kind])
            deepest[grant->entry.kind] = strlen(grant->path);
    if (deepest[PATH_HIDE] > 0 || deepest[PATH_READ] + deepest[PATH_WRITE] == 0)
        return "----";
    return deepest[PATH_PROTECT] == 0 && deepest[PATH_WRITE] >= deepest[PATH_READ] ? "rw--"
                                                                                   : "r---";
}

static void random_grants_agree_with_a_plain_reading(void **state)
{
    (void)state;
    /* Some of these names sort between a directory and its entries, byte for byte. */
    static const char *const paths[] = {"/",    "/a",     "/a/b",  "/a/b/c", "/a b",  "/a-b/c",
                                        "/a.b", "/a\x01", "/a/b!", "/a\xff", "/ab/c", "/b"};
    static const uint32_t kinds[] = {PATH_READ,  PATH_READ,    PATH_WRITE,
                                     PATH_WRITE, PATH_PROTECT, PATH_HIDE};
    for (int round = 0; round < 2000; round++) {
        struct grant items[8];
        for (size_t i = 0; i < COUNT_OF(items); i++)
            items[i] = (struct grant){.path = RANDOM_OF(paths), .entry.kind = RANDOM_OF(kinds)};
        const struct grants grants = sorted(items, random_below(COUNT_OF(items) + 1));
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            assert_rights(&grants, paths[i], plain_rights(&grants, paths[i]));
    }
}

static void every_kind_has_a_row(void **state)
{
    (void)state;
    for (uint32_t kind = 0; kind < MOUNT_KINDS; kind++) {
        assert_int_not_equal(kind_info(kind)->role, ROLE_UNKNOWN);
        assert_int_equal(kind_is_read_only_tree(kind) + kind_writes_host(kind) +
                             kind_is_draft(kind) + kind_is_scratch(kind),
                         kind_is_tree(kind));
    }
}

static void a_kind_without_a_row_grants_nothing(void **state)
{
    (void)state;
    struct grant items[] = {
        GRANT(WRITE, "/w"),
        {.path = "/w/new", .entry.kind = MOUNT_KINDS},
        {.path = "/new", .entry.kind = UINT32_MAX},
    };
    const struct grants grants = sorted(items, COUNT_OF(items));
    assert_rights(&grants, "/w/old", "rw--");
    assert_rights(&grants, "/w/new/a", "----");
    assert_rights(&grants, "/new", "----");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_deepest_tree_wins_and_denials_win_over_all),
        cmocka_unit_test(code_needs_its_own_grant),
        cmocka_unit_test(random_grants_agree_with_a_plain_reading),
        cmocka_unit_test(every_kind_has_a_row),
        cmocka_unit_test(a_kind_without_a_row_grants_nothing),
    };
    return cmocka_run_group_tests_name("path", tests, NULL, NULL);
}
