/*
 * This file adds the steps for mount points, staged files, masks and pins. The planner calls it
 * with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/step_list.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/services/plan/pool.h"

/* Helper nodes are staged in the directory that the new /proc is mounted over last. */
#define STAGING_DIR "/proc"

/* Each mount climbs the whole stack beneath it. */
enum {
    PINS_IN_A_STACK = 32
};

void step_list_add(struct step_list *list, struct step step)
{
    *PUSH(list->steps) = step;
}

/* The end of the next directory of `path` that lies below its first `length` bytes, or NULL. */
static const char *next_parent(const char *path, size_t length)
{
    return path[length] == '\0' ? NULL : strchr(path + length + 1, '/');
}

static const char *prefix_of(const char *path, const char *end)
{
    return pool_join("/", path + 1, (size_t)(end - path) - 1);
}

static bool shares_parent(const char *other, const char *path, const char *end)
{
    const size_t length = (size_t)(end - path);
    return other != NULL && strncmp(other, path, length) == 0 &&
           (other[length] == '/' || other[length] == '\0');
}

void step_list_make(struct step_list *list, const char *tree, struct step node)
{
    const char *path = node.path;
    for (const char *end = next_parent(path, strlen(tree)); end != NULL; end = strchr(end + 1, '/'))
        if (!shares_parent(list->made, path, end))
            step_list_add(list, (struct step){.kind = STEP_NODE,
                                              .origin = node.origin,
                                              .path = prefix_of(path, end),
                                              .mode = S_IFDIR | 0755,
                                              .owned = node.owned});
    node.kind = STEP_NODE;
    step_list_add(list, node);
    list->made = path;
}

const char *step_list_stage_node(struct step_list *list, struct step node)
{
    if (list->staged == 0 && list->root_is_hosts)
        step_list_add(list, (struct step){.kind = STEP_TMPFS,
                                          .path = STAGING_DIR,
                                          .mode = S_IFDIR | 0755,
                                          .attributes = INERT});
    char name[32];
    const int length = snprintf(name, sizeof(name), "%zu", list->staged++);
    node.kind = STEP_NODE;
    node.path = pool_join(STAGING_DIR, name, (size_t)length);
    step_list_add(list, node);
    return node.path;
}

const char *step_list_stage(struct step_list *list, mode_t mode, const char *text)
{
    return step_list_stage_node(list, (struct step){.mode = mode, .text = text});
}

/*
 * Programs that walk a tree expect a name to be what its directory says it is, so a mask has the
 * type of what it hides. Nobody without privilege can make a device, so that becomes a socket.
 */
static mode_t mask_type(mode_t mode)
{
    return S_ISDIR(mode) || S_ISREG(mode) || S_ISFIFO(mode) ? mode & S_IFMT : S_IFSOCK;
}

static const char *stage_mask(struct step_list *list, mode_t type)
{
    const char **mask = &list->masks[IFTODT(type)];
    if (*mask == NULL)
        *mask = step_list_stage(list, type, S_ISREG(type) ? MASK_CONTENT : NULL);
    return *mask;
}

void step_list_stage_masks(struct step_list *list)
{
    for (unsigned type = 0; type <= DT_SOCK; type++)
        list->masks[type] = stage_mask(list, mask_type(DTTOIF(type)));
}

void step_list_mask(struct step_list *list, origin_id origin, const char *path, mode_t mode)
{
    const mode_t type = mask_type(mode);
    const char *mask = stage_mask(list, type);
    step_list_add(list, (struct step){.kind = STEP_REBIND,
                                      .origin = origin,
                                      .path = path,
                                      .text = mask,
                                      .mode = type,
                                      .attributes = SEALED});
}

/*
 * To copy a mask, the kernel looks at every mount on the file system that holds it. So only the
 * first stack lies beside the masks, and all the others in a tmpfs of their own.
 */
static const char *make_foot_of_stack(struct step_list *list)
{
    if (list->pin_count == 0)
        return step_list_stage(list, S_IFDIR, NULL);
    if (list->more_pins == NULL) {
        list->more_pins = step_list_stage(list, S_IFDIR, NULL);
        step_list_add(list, (struct step){.kind = STEP_TMPFS,
                                          .path = list->more_pins,
                                          .mode = S_IFDIR | 0755,
                                          .attributes = INERT});
    }
    FREEING char *const name = format_text("%zu", list->pin_count);
    const char *path = pool_join(list->more_pins, name, strlen(name));
    step_list_add(list, (struct step){.kind = STEP_NODE, .path = path, .mode = S_IFDIR});
    return path;
}

/*
 * The kernel refuses to rename a directory that has a mount on it anywhere in the namespace. A
 * mount in the workload's view would make renames across it fail with EXDEV. So the directories are
 * stacked in the staging directory instead, each the mount point of the next, with a mask on top.
 */
void step_list_pin(struct step_list *list, origin_id origin, const char *directory)
{
    if (list->pins == NULL)
        list->pins = make_foot_of_stack(list);
    step_list_add(list, (struct step){.kind = STEP_REBIND,
                                      .origin = origin,
                                      .path = list->pins,
                                      .text = directory,
                                      .mode = S_IFDIR,
                                      .attributes = SEALED});
    if (++list->pin_count % PINS_IN_A_STACK == 0)
        step_list_end_pins(list);
}

void step_list_end_pins(struct step_list *list)
{
    if (list->pins != NULL) {
        step_list_mask(list, ORIGIN_BASELINE, list->pins, S_IFDIR);
        list->steps.items[list->steps.count - 1].flags = STEP_MAY_FAIL;
    }
    list->pins = NULL;
}
