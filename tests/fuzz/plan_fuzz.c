/*
 * A plan, as a planner that lies may send it. The first byte chooses the kind of launch, and the
 * rest is the block. Whatever the checker accepts must keep its promises, which are restated here
 * without its code.
 */
#include <assert.h>
#include <linux/mount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/plan/check.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    IN_PLACE = 1 << 0,
    PRIVILEGED = 1 << 1,
    THROUGH_SUDO = 1 << 2,
    USER = 1000,
    ORIGINS = 4,
    DRAFT_SIZE = 1 << 20
};

/* The last is one that a symlink has disqualified. */
static struct tree known_trees[] = {{"/w", "/w", PATH_WRITE, 0},
                                    {"/d", "/d", PATH_DRAFT, DRAFT_SIZE},
                                    {"/p", "/p", PATH_READ, 0},
                                    {"/k", "/k", PATH_KEEP, 0},
                                    {"/w/out", "", PATH_WRITE, 0}};

static bool is_beneath(const char *path, char tree)
{
    return path != NULL && path[1] == tree && (path[2] == '\0' || path[2] == '/');
}

static void assert_normal(const char *path)
{
    assert(path != NULL && path[0] == '/');
    FREEING char *const closed = format_text("%s/", path);
    assert(strcmp(path, "/") == 0 || strstr(closed, "//") == NULL);
    assert(strstr(closed, "/./") == NULL && strstr(closed, "/../") == NULL);
}

static void assert_inside(const char *text, size_t length, const char *block, size_t size)
{
    assert(text > block && text < block + size && length <= (size_t)(block + size - text));
    assert(memchr(text, '\0', (size_t)(block + size - text)) != NULL);
}

static void assert_mount(const struct step *step)
{
    const uint32_t has = step->attributes;
    assert(!(has & ~(uint32_t)(MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)));
    if (step->kind == STEP_BIND || step->kind == STEP_DRAFT)
        assert_normal(step_source(step));
    if (step->kind == STEP_BIND)
        assert((has & MOUNT_ATTR_RDONLY) || is_beneath(step_source(step), 'w'));
    if (step->kind == STEP_DRAFT)
        assert(is_beneath(step_source(step), 'd') && step->size > 0 && step->size <= DRAFT_SIZE);
    if (step->kind == STEP_DRAFT || step->kind == STEP_TMPFS || step->kind == STEP_PROC)
        assert(has & MOUNT_ATTR_NODEV);
    if (step->kind == STEP_CGROUP)
        assert((has & MOUNT_ATTR_RDONLY) && step->text != NULL && strchr(step->text, '=') == NULL);
    if (step->kind == STEP_KEEP) {
        assert_normal(step->text);
        assert(is_beneath(step->text, 'k') && (has & MOUNT_ATTR_NODEV));
    }
    if (step->kind == STEP_REBIND) {
        assert(step->text != NULL);
        assert_normal(step->text);
        assert((has & MOUNT_ATTR_NOEXEC) || strcmp(step->text, step->path) == 0);
    }
}

static void assert_step(const struct launch *launch, const struct step *step)
{
    assert(step->kind < STEP_KINDS && step->origin < ORIGINS);
    assert(!launch->in_place || step->kind == STEP_ALLOW);
    assert(!(step->mode & (S_ISUID | S_ISGID)));
    assert_normal(step->path);
    assert_mount(step);
    if (step->kind == STEP_NODE)
        assert(!S_ISCHR(step->mode) && !S_ISBLK(step->mode) &&
               (!S_ISLNK(step->mode) || step->text != NULL));
    if (step->mapped) {
        assert(launch->privileged && (launch->caller.uid == 0 || step->owner == USER));
        assert(step->kind == STEP_BIND || step->kind == STEP_DRAFT || step->kind == STEP_KEEP);
        assert(step->attributes & MOUNT_ATTR_NODEV);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size-- < 2)
        return 0;
    const bool is_root = (bytes[0] & (PRIVILEGED | THROUGH_SUDO)) == PRIVILEGED;
    const struct launch launch = {.in_place = bytes[0] & IN_PLACE,
                                  .privileged = bytes[0] & PRIVILEGED,
                                  .caller.uid = is_root ? 0 : USER,
                                  .bundle.policy.origins.count = ORIGINS};
    FREEING char *const block = memcpy(allocate(size), bytes + 1, size);
    step_table steps = {0};
    if (plan_check(&launch, &(tree_list){known_trees, COUNT_OF(known_trees)}, block, size,
                   &steps) != NULL)
        return 0;
    assert(launch.in_place || (steps.count > 0 && strcmp(steps.items[0].path, "/") == 0));
    FOR_EACH(step, steps) {
        assert((const char *)(step + 1) <= block + size);
        assert_inside(step->path, 0, block, size);
        if (step->text != NULL)
            assert_inside(step->text, step->kind == STEP_NODE ? step->size : 0, block, size);
        assert_step(&launch, step);
        bool in_draft = false;
        for (const struct step *draft = steps.items; draft < step; draft++)
            in_draft |= draft->kind == STEP_DRAFT && path_within(step->path, draft->path);
        assert(step->kind != STEP_REBIND || (step->attributes & MOUNT_ATTR_NOEXEC) || in_draft);
    }
    return 0;
}
