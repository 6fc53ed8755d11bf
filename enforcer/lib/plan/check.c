/*
 * The plan's checker. The core runs it with the launcher's privilege, on its own copy of the plan.
 *
 * What passes here cannot make the core write to the host, mount anything writable outside the
 * policy's trees, or lend the workload another user's files outside them. A planner that lies can
 * still weaken the policy within the rights of the workload's own user: SECURITY.md says how.
 */
#include "enforcer/lib/plan/check.h"

#include <linux/mount.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/bundle/landlock.h"

enum {
    KNOWN_ATTRIBUTES = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
    KNOWN_MODE = S_IFMT | S_ISVTX | 0777 /* so never setuid or setgid */
};

/* The restrictions that each kind of mount must carry. */
static const uint32_t required_attributes[STEP_KINDS] = {
    [STEP_TMPFS] = MOUNT_ATTR_NODEV,      [STEP_DRAFT] = MOUNT_ATTR_NODEV,
    [STEP_TERMINALS] = MOUNT_ATTR_NOEXEC, [STEP_PROC] = MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
    [STEP_CGROUP] = KNOWN_ATTRIBUTES,     [STEP_FUSE] = MOUNT_ATTR_NODEV,
    [STEP_KEEP] = MOUNT_ATTR_NODEV,
};

/* Absolute, with no empty, `.` or `..` component and no trailing slash. */
static bool is_normal(const char *path)
{
    if (path == NULL || path[0] != '/')
        return false;
    for (const char *slash = path; *slash != '\0' && path[1] != '\0';) {
        const size_t length = strcspn(slash + 1, "/");
        if (length <= 2 && strspn(slash + 1, ".") == length)
            return false;
        slash += length + 1;
    }
    return true;
}

static bool lies_in(const tree_list *trees, const struct step *step, uint32_t kind)
{
    FOR_EACH(tree, *trees)
        if (tree->kind == kind && *tree->path != '\0' &&
            path_within(step_source(step), tree->path) &&
            (step->kind != STEP_DRAFT || (step->size != 0 && step->size <= tree->size)))
            return true;
    return false;
}

/*
 * Only root can map, and through sudo it lends no more than the invoking user's own files. A
 * mapping of the workload's own user would only lend it a group.
 */
static bool may_map(const struct launch *launch, const struct step *step)
{
    return (step->kind == STEP_BIND || step->kind == STEP_DRAFT || step->kind == STEP_KEEP) &&
           launch->privileged && (step->attributes & MOUNT_ATTR_NODEV) &&
           step->owner != launch->workload.uid &&
           (launch->caller.uid == 0 || step->owner == launch->caller.uid);
}

/* A draft may appear under another name, so this goes by the steps that have been checked. */
static bool lies_in_draft(const struct step *first, const struct step *step)
{
    for (const struct step *draft = first; draft < step; draft++)
        if (draft->kind == STEP_DRAFT && path_within(step->path, draft->path))
            return true;
    return false;
}

/* A kind that this does not list is refused. */
static bool fits_its_kind(const tree_list *trees, const struct step *first, const struct step *step)
{
    const mode_t mode = step->mode;
    switch (step->kind) {
    case STEP_NODE:
        return step->text != NULL
                   ? S_ISREG(mode) || S_ISLNK(mode)
                   : S_ISREG(mode) || S_ISDIR(mode) || S_ISFIFO(mode) || S_ISSOCK(mode);
    case STEP_BIND:
        return is_normal(step_source(step)) &&
               ((step->attributes & MOUNT_ATTR_RDONLY) || lies_in(trees, step, PATH_WRITE));
    case STEP_REBIND: /* only a mount onto itself may make a part of a draft executable */
        return step->path != NULL && step->text != NULL && is_normal(step->text) &&
               ((step->attributes & MOUNT_ATTR_NOEXEC) ||
                (strcmp(step->text, step->path) == 0 && lies_in_draft(first, step)));
    case STEP_DRAFT:
        return is_normal(step_source(step)) && lies_in(trees, step, PATH_DRAFT);
    case STEP_KEEP:
        return is_normal(step->text) && S_ISDIR(mode) && lies_in(trees, step, PATH_KEEP);
    case STEP_CGROUP:
        return step->text != NULL &&
               step->text[strspn(step->text, "abcdefghijklmnopqrstuvwxyz_,")] == '\0';
    case STEP_FUSE: /* it shows only what that service may itself reach */
    case STEP_TMPFS:
    case STEP_PROC:
    case STEP_TERMINALS:
    case STEP_SEAL:
    case STEP_ALLOW:
        return true;
    default:
        return false;
    }
}

static const char *check_step(const struct launch *launch, const tree_list *trees,
                              const struct step *first, const struct step *step)
{
    if (step->kind >= STEP_KINDS || step->origin >= launch->bundle.policy.origins.count ||
        (step->mode & ~(mode_t)KNOWN_MODE) || (step->attributes & ~(uint32_t)KNOWN_ATTRIBUTES) ||
        (step->access & ~(uint32_t)ALL_RIGHTS) || (step->flags & ~STEP_FLAGS) ||
        (step->owned | step->on_disk | step->mapped) > 1)
        return "a step has an unknown kind, rule or flag";
    if (!is_normal(step->path))
        return "a path is not in normal form";
    if ((step->flags & STEP_MAY_FAIL) && step->kind != STEP_BIND && step->kind != STEP_REBIND)
        return "a step that is no cover may be left out";
    if (launch->in_place && step->kind != STEP_ALLOW)
        return "it mounts something under `isolation in-place`";
    if (step->mapped && !may_map(launch, step))
        return "it asks for an ID mapping that this launch cannot have";
    if ((required_attributes[step->kind] & ~step->attributes) || !fits_its_kind(trees, first, step))
        return "a step asks for more than the policy grants";
    return NULL;
}

const char *plan_check(const struct launch *launch, const tree_list *trees, char *block,
                       size_t size, step_table *steps)
{
    const uint64_t count = size < sizeof(uint64_t) ? UINT64_MAX : *(const uint64_t *)block;
    if (count > size / sizeof(struct step) || sizeof(count) + count * sizeof(struct step) >= size ||
        block[size - 1] != '\0')
        return "it is cut short";
    struct step *first = (struct step *)(block + sizeof(count));
    const char *texts = (const char *)(first + count);
    const size_t room = (size_t)(block + size - texts);
    for (struct step *step = first; step < first + count; step++) {
        if (step->path_offset >= room || step->text_offset >= room ||
            (step->kind == STEP_NODE && step->size > room - step->text_offset))
            return "a text lies outside it";
        step->path = step->path_offset == 0 ? NULL : texts + step->path_offset;
        step->text = step->text_offset == 0 ? NULL : texts + step->text_offset;
        const char *fault = check_step(launch, trees, first, step);
        if (fault != NULL)
            return fault;
    }
    *steps = (step_table){first, count};
    if (!launch->in_place && (count == 0 || strcmp(first->path, "/") != 0))
        return "it does not begin with the root";
    return NULL;
}
