/* Which of the host's trees the core finds that a run may write, in a directory made for the test.
 */
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "enforcer/lib/plan/check.h"

/* The compiler has a `struct tree` of its own. */
#define tree syntax_tree
#include "tests/unit/support/policies.h"
#undef tree

static char *top; /* also the working directory; in the texts below, `@` stands for it */
static struct arena arena;

static const char *expand(const char *text)
{
    const char *mark = strchr(text, '@');
    return mark == NULL
               ? text
               : arena_format(&arena, "%.*s%s%s", (int)(mark - text), text, top, expand(mark + 1));
}

static int make_files(void **state)
{
    static const char *const directories[] = {"home",     "home/cache", "work",     "work/sub",
                                              "secret",   "jobs",       "jobs/a-1", "jobs/a-2",
                                              "jobs/b-1", "star*"};
    static const char *const links[][2] = {
        {"work", "alias"}, {"../secret", "work/out"}, {"sub", "work/in"}};
    char name[] = "/tmp/ambit-trees-XXXXXX";
    (void)state;
    if (mkdtemp(name) == NULL || chdir(name) < 0)
        return -1;
    top = realpath(name, NULL);
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        result |= mkdir(directories[i], 0700);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        result |= symlink(links[i][0], links[i][1]);
    return result;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_files(void **state)
{
    (void)state;
    arena_free(&arena);
    return nftw(top, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* `set` is one value of --set, or NULL. */
static tree_list resolve(const char *rules, const char *set)
{
    const char *given = set == NULL ? NULL : expand(set);
    const struct launch launch = {.bundle = *compile_rules(&arena, ARCH_NATIVE, expand(rules)),
                                  .home = expand("@/home"),
                                  .options.sets = {&given, set != NULL}};
    return trees_resolve(&launch);
}

static void release(const tree_list *trees)
{
    FOR_EACH(tree, *trees) {
        free(tree->written);
        free(tree->path);
    }
    free(trees->items);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct tree *)left)->path, ((const struct tree *)right)->path);
}

/* `expected` has the trees of that kind in order, with a space after each. */
static void assert_trees(const char *rules, const char *set, uint32_t kind, const char *expected)
{
    const tree_list trees = resolve(rules, set);
    const char *found = "";
    if (trees.count > 0)
        qsort(trees.items, trees.count, sizeof(*trees.items), by_path);
    FOR_EACH(tree, trees)
        if (tree->kind == kind && *tree->path != '\0')
            found = arena_format(&arena, "%s%s ", found, tree->path);
    release(&trees);
    assert_string_equal(found, expand(expected));
}

static void only_rules_that_write_make_trees(void **state)
{
    static const char rules[] =
        "write @/work\nread @/secret\ndraft @/home\nwrite @/absent optional";
    (void)state;
    assert_trees(rules, NULL, PATH_WRITE, "@/work ");
    assert_trees(rules, NULL, PATH_DRAFT, "@/home ");
    assert_trees(rules, NULL, PATH_READ, "");
}

static void parameters_and_the_home_are_filled_in(void **state)
{
    (void)state;
    assert_trees("write ~/cache", NULL, PATH_WRITE, "@/home/cache ");
    assert_trees("param p\nwrite $p/sub", "p=@/work", PATH_WRITE, "@/work/sub ");
    assert_trees("param p\nwrite $p/sub", "p=alias", PATH_READ, "@/work ");
    assert_trees("param p default cwd\nwrite $p", NULL, PATH_WRITE, "@ ");
    assert_trees("param p default ~/cache\nwrite $p", NULL, PATH_WRITE, "@/home/cache ");
    assert_trees("param p default ~/cache\nwrite $p", "p=work", PATH_WRITE, "@/work ");
    assert_trees("param p default ~\nparam pp\nwrite $p", "pp=work", PATH_WRITE, "@/home ");
}

static void a_parameter_without_a_value_grants_nothing(void **state)
{
    (void)state;
    assert_trees("param p\nwrite $p/tmp", NULL, PATH_WRITE, "");
    assert_trees("param p\nwrite $p/tmp", "p=absent", PATH_WRITE, "");
}

/* A service may get here before the planner has refused such a launch. */
static void a_missing_home_grants_nothing(void **state)
{
    const struct launch launch = {
        .bundle = *compile_rules(&arena, ARCH_NATIVE, expand("write ~/cache\nwrite @/work"))};
    const tree_list trees = trees_resolve(&launch);
    (void)state;
    assert_int_equal(trees.count, 1);
    assert_string_equal(trees.items[0].path, expand("@/work"));
    release(&trees);
}

static void a_star_matches_only_in_a_rule(void **state)
{
    (void)state;
    assert_trees("write @/jobs/a-*", NULL, PATH_WRITE, "@/jobs/a-1 @/jobs/a-2 ");
    assert_trees("write @/jobs/*-1", NULL, PATH_WRITE, "@/jobs/a-1 @/jobs/b-1 ");
    assert_trees("write @/jobs/a-*-1 optional", NULL, PATH_WRITE, "");
    assert_trees("write @/home/*", NULL, PATH_WRITE, "@/home/cache ");
    assert_trees("param p\nwrite $p", "p=jobs/*", PATH_WRITE, "");
    assert_trees("param p\nwrite $p", "p=star*", PATH_WRITE, "@/star* ");
}

static void a_link_in_a_tree_carries_no_rule_out_of_it(void **state)
{
    (void)state;
    assert_trees("write @/alias", NULL, PATH_WRITE, "@/work ");
    assert_trees("param p\nwrite $p/in", "p=work", PATH_WRITE, "@/work/sub ");
    assert_trees("param p\nwrite $p/out", "p=work", PATH_WRITE, "");
    assert_trees("write @/work\ndraft @/work/out", NULL, PATH_DRAFT, "");
    assert_trees("write @/alias\ndraft @/alias/out", NULL, PATH_DRAFT, "");
}

static void an_owner_is_confirmed_only_within_a_tree(void **state)
{
    const tree_list trees = resolve("write @/work", NULL);
    struct step step = {
        .path = expand("@/work/sub/absent"), .owner = geteuid(), .group = getegid()};
    (void)state;
    assert_true(trees_confirm_owner(&trees, &step));
    step.owner++;
    assert_false(trees_confirm_owner(&trees, &step));
    assert_false(trees_confirm_owner(&(tree_list){&(struct tree){.path = "/"}, 1}, &step));
    step.owner--;
    step.path = expand("@/secret");
    assert_false(trees_confirm_owner(&trees, &step));
    release(&trees);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_rules_that_write_make_trees),
        cmocka_unit_test(parameters_and_the_home_are_filled_in),
        cmocka_unit_test(a_parameter_without_a_value_grants_nothing),
        cmocka_unit_test(a_missing_home_grants_nothing),
        cmocka_unit_test(a_star_matches_only_in_a_rule),
        cmocka_unit_test(a_link_in_a_tree_carries_no_rule_out_of_it),
        cmocka_unit_test(an_owner_is_confirmed_only_within_a_tree),
    };
    return cmocka_run_group_tests(tests, make_files, remove_files);
}
