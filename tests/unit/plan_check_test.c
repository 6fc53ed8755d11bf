/* The core's checker refuses each step that asks for too much, and accepts its honest neighbour. */
#include <linux/mount.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "enforcer/lib/plan/check.h"

#define FIRST_TEXTS "\0/\0/moved\0/draft"

enum {
    OWN_PATH = sizeof(FIRST_TEXTS),
    INVOKING_USER = 1000,
    DRAFT_SIZE = 1 << 20
};

/*
 * Checks a plan of the root, a draft of /draft at /moved, and this one step, for a launch through
 * sudo. Nothing is mounted.
 */
static bool is_accepted(const char *path, struct step step)
{
    const struct launch launch = {
        .privileged = true, .caller.uid = INVOKING_USER, .bundle.policy.origins.count = 1};
    struct tree trees[] = {{.path = "/work", .kind = PATH_WRITE},
                           {.path = "/state", .kind = PATH_KEEP},
                           {.path = "/draft", .kind = PATH_DRAFT, .size = DRAFT_SIZE}};
    struct {
        uint64_t count;
        struct step steps[3];
        char texts[64];
    } block = {3,
               {{.kind = STEP_TMPFS, .path_offset = 1, .attributes = MOUNT_ATTR_NODEV},
                {.kind = STEP_DRAFT,
                 .path_offset = sizeof("\0/"),
                 .text_offset = sizeof("\0/\0/moved"),
                 .attributes = MOUNT_ATTR_NODEV,
                 .size = DRAFT_SIZE}},
               FIRST_TEXTS};
    step.path_offset = OWN_PATH;
    (void)snprintf(block.texts + step.path_offset, sizeof(block.texts) - step.path_offset, "%s",
                   path);
    block.steps[2] = step;
    step_table steps;
    return plan_check(&launch, &(tree_list){trees, COUNT_OF(trees)}, (char *)&block, sizeof(block),
                      &steps) == NULL;
}

static void only_a_write_tree_is_bound_writable(void **state)
{
    (void)state;
    const struct step writable = {.kind = STEP_BIND};
    assert_true(is_accepted("/work/part", writable));
    assert_false(is_accepted("/workshop", writable));
    assert_false(is_accepted("/draft", writable));
    assert_true(is_accepted("/workshop",
                            (struct step){.kind = STEP_BIND, .attributes = MOUNT_ATTR_RDONLY}));
}

static void a_draft_keeps_to_its_tree_and_its_size(void **state)
{
    (void)state;
    struct step draft = {.kind = STEP_DRAFT, .attributes = MOUNT_ATTR_NODEV, .size = DRAFT_SIZE};
    assert_true(is_accepted("/draft", draft));
    assert_false(is_accepted("/work", draft));
    draft.size++;
    assert_false(is_accepted("/draft", draft));
    draft.size = 0; /* which a tmpfs takes for no limit */
    assert_false(is_accepted("/draft", draft));
}

static void only_the_state_folder_is_kept(void **state)
{
    (void)state;
    struct step keep = {.kind = STEP_KEEP,
                        .text_offset = OWN_PATH,
                        .mode = S_IFDIR,
                        .attributes = MOUNT_ATTR_NODEV};
    assert_true(is_accepted("/state/kept", keep));
    assert_false(is_accepted("/work", keep));
    assert_false(is_accepted("/state/kept", (struct step){.kind = STEP_BIND}));
    keep.text_offset = 1; /* the host's root, at a path that only looks right */
    assert_false(is_accepted("/state/kept", keep));
    keep.text_offset = 0;
    assert_false(is_accepted("/state/kept", keep));
}

static void a_mount_is_judged_by_its_source_and_not_by_its_place(void **state)
{
    (void)state;
    struct step from_root = {.kind = STEP_BIND, .text_offset = 1};
    assert_false(is_accepted("/work", from_root));
    from_root.attributes = MOUNT_ATTR_RDONLY;
    assert_true(is_accepted("/work", from_root));
    from_root.text_offset = OWN_PATH + 1; /* "work", which is not absolute */
    assert_false(is_accepted("/work", from_root));
    assert_false(is_accepted("/draft", (struct step){.kind = STEP_DRAFT,
                                                     .text_offset = 1,
                                                     .attributes = MOUNT_ATTR_NODEV,
                                                     .size = DRAFT_SIZE}));
}

static void only_a_part_of_a_draft_is_made_executable(void **state)
{
    (void)state;
    struct step onto_itself = {.kind = STEP_REBIND, .text_offset = OWN_PATH};
    assert_true(is_accepted("/moved/bin", onto_itself));
    assert_false(is_accepted("/draft/bin", onto_itself));
    assert_false(is_accepted("/work/bin", onto_itself));
    onto_itself.attributes = MOUNT_ATTR_NOEXEC;
    assert_true(is_accepted("/work/bin", onto_itself));
}

static void a_path_must_be_in_normal_form(void **state)
{
    (void)state;
    const struct step writable = {.kind = STEP_BIND};
    assert_true(is_accepted("/work/...", writable));
    assert_false(is_accepted("/work/../etc", writable));
    assert_false(is_accepted("/work//part", writable));
    assert_false(is_accepted("/work/.", writable));
    /* A bind's source is checked as well, but this kind has only its place. */
    const struct step scratch = {.kind = STEP_TMPFS, .attributes = MOUNT_ATTR_NODEV};
    assert_true(is_accepted("/tmp", scratch));
    assert_false(is_accepted("/tmp/../etc", scratch));
}

static void sudo_maps_only_the_invoking_user(void **state)
{
    (void)state;
    struct step bind = {
        .kind = STEP_BIND, .attributes = MOUNT_ATTR_NODEV, .mapped = 1, .owner = INVOKING_USER};
    assert_true(is_accepted("/work", bind));
    bind.owner = 0;
    assert_false(is_accepted("/work", bind));
}

static void a_mapped_path_must_have_its_stated_owner(void **state)
{
    (void)state;
    struct stat status;
    assert_int_equal(lstat("/usr", &status), 0);
    const tree_list trees = {&(struct tree){.path = "/usr", .kind = PATH_WRITE}, 1};
    struct step bind = {.path = "/usr", .owner = status.st_uid, .group = status.st_gid};
    assert_true(trees_confirm_owner(&trees, &bind));
    bind.owner++;
    assert_false(trees_confirm_owner(&trees, &bind));
}

static void a_mount_must_carry_the_restrictions_of_its_kind(void **state)
{
    (void)state;
    assert_true(
        is_accepted("/tmp", (struct step){.kind = STEP_TMPFS, .attributes = MOUNT_ATTR_NODEV}));
    assert_false(is_accepted("/tmp", (struct step){.kind = STEP_TMPFS}));
}

static void no_node_is_setuid_or_a_device(void **state)
{
    (void)state;
    assert_true(is_accepted("/node", (struct step){.kind = STEP_NODE, .mode = S_IFREG | 0755}));
    assert_false(is_accepted("/node", (struct step){.kind = STEP_NODE, .mode = S_IFREG | 04755}));
    assert_false(is_accepted("/node", (struct step){.kind = STEP_NODE, .mode = S_IFCHR | 0755}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_write_tree_is_bound_writable),
        cmocka_unit_test(a_draft_keeps_to_its_tree_and_its_size),
        cmocka_unit_test(only_the_state_folder_is_kept),
        cmocka_unit_test(a_mount_is_judged_by_its_source_and_not_by_its_place),
        cmocka_unit_test(only_a_part_of_a_draft_is_made_executable),
        cmocka_unit_test(a_path_must_be_in_normal_form),
        cmocka_unit_test(sudo_maps_only_the_invoking_user),
        cmocka_unit_test(a_mapped_path_must_have_its_stated_owner),
        cmocka_unit_test(a_mount_must_carry_the_restrictions_of_its_kind),
        cmocka_unit_test(no_node_is_setuid_or_a_device),
    };
    return cmocka_run_group_tests_name("plan_check", tests, NULL, NULL);
}
