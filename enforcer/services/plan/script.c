#include "enforcer/services/plan/script.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/services/plan/pool.h"

/* Scaffolding lives in the directory that the new /proc is mounted over last. */
#define STASH "/proc"

/* Each mount climbs the whole stack beneath it. */
enum {
    PINS_IN_A_STACK = 32
};

void script_add(struct script *script, struct step step)
{
    *PUSH(script->steps) = step;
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

void script_make(struct script *script, const char *tree, struct step node)
{
    const char *path = node.path;
    for (const char *end = next_parent(path, strlen(tree)); end != NULL; end = strchr(end + 1, '/'))
        if (!shares_parent(script->made, path, end))
            script_add(script, (struct step){.kind = STEP_NODE,
                                             .origin = node.origin,
                                             .path = prefix_of(path, end),
                                             .mode = S_IFDIR | 0755,
                                             .owned = node.owned});
    node.kind = STEP_NODE;
    script_add(script, node);
    script->made = path;
}

const char *script_stash_node(struct script *script, struct step node)
{
    if (script->stashed == 0 && script->root_is_hosts)
        script_add(script, (struct step){.kind = STEP_TMPFS,
                                         .path = STASH,
                                         .mode = S_IFDIR | 0755,
                                         .attributes = INERT});
    char name[32];
    const int length = snprintf(name, sizeof(name), "%zu", script->stashed++);
    node.kind = STEP_NODE;
    node.path = pool_join(STASH, name, (size_t)length);
    script_add(script, node);
    return node.path;
}

const char *script_stash(struct script *script, mode_t mode, const char *text)
{
    return script_stash_node(script, (struct step){.mode = mode, .text = text});
}

/*
 * Programs that walk a tree expect a name to be what its directory says it is, so a mask has the
 * type of what it hides. Nobody without privilege can make a device, so that becomes a socket.
 */
static mode_t mask_type(mode_t mode)
{
    return S_ISDIR(mode) || S_ISREG(mode) || S_ISFIFO(mode) ? mode & S_IFMT : S_IFSOCK;
}

void script_mask(struct script *script, origin_id origin, const char *path, mode_t mode)
{
    const mode_t type = mask_type(mode);
    const char **mask = &script->masks[IFTODT(type)];
    if (*mask == NULL)
        *mask = script_stash(script, type, S_ISREG(type) ? MASK_CONTENT : NULL);
    script_add(script, (struct step){.kind = STEP_REBIND,
                                     .origin = origin,
                                     .path = path,
                                     .text = *mask,
                                     .mode = type,
                                     .attributes = SEALED});
}

/*
 * The kernel refuses to rename a directory that has a mount on it anywhere in the namespace. A
 * mount in the workload's view would make renames across it fail with EXDEV. So the directories are
 * stacked in the stash instead, each the mount point of the next, with a mask on top.
 */
void script_pin(struct script *script, origin_id origin, const char *directory)
{
    if (script->pins == NULL)
        script->pins = script_stash(script, S_IFDIR, NULL);
    script_add(script, (struct step){.kind = STEP_REBIND,
                                     .origin = origin,
                                     .path = script->pins,
                                     .text = directory,
                                     .mode = S_IFDIR,
                                     .attributes = SEALED});
    if (++script->pin_count % PINS_IN_A_STACK == 0)
        script_end_pins(script);
}

void script_end_pins(struct script *script)
{
    if (script->pins != NULL)
        script_mask(script, ORIGIN_BASELINE, script->pins, S_IFDIR);
    script->pins = NULL;
}
