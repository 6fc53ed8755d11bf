/*
 * This file holds the table of path kinds, and the questions that are asked of it. The services and
 * the compiler call it; it makes no system call, and needs no rights.
 */
#include "enforcer/lib/match/path_kinds.h"

#include <sys/stat.h>

#include "enforcer/lib/bundle/landlock.h"

enum {
    LOOK = RIGHT_READ_FILE | RIGHT_READ_DIR,
    EDIT = RIGHT_WRITE_FILE | RIGHT_TRUNCATE,
    /* Without "refer", a rename between two directories of one tree fails with EXDEV. */
    REARRANGE = RIGHT_REMOVE_DIR | RIGHT_REMOVE_FILE | RIGHT_MAKE_DIR | RIGHT_MAKE_REG |
                RIGHT_MAKE_SOCK | RIGHT_MAKE_FIFO | RIGHT_MAKE_SYM | RIGHT_REFER,
};

static const struct path_kind_info kinds[MOUNT_KINDS] = {
    [PATH_READ] = {"read", "bind ro", ROLE_TREE, BACKING_HOST, .in_place = true, .access = LOOK,
                   .flags = RULE_OPTIONAL},
    [PATH_WRITE] = {"write", "bind rw", ROLE_TREE, BACKING_HOST, .writable = true, .in_place = true,
                    .access = LOOK | EDIT | REARRANGE, .flags = RULE_OPTIONAL},
    [PATH_DRAFT] = {"draft", "overlay rw", ROLE_TREE, BACKING_DRAFT, .writable = true,
                    .file_type = S_IFDIR, .access = LOOK | EDIT | REARRANGE,
                    .default_size = 1 << 30},
    [PATH_SCRATCH] = {"scratch", "tmpfs rw", ROLE_TREE, BACKING_SCRATCH, .writable = true,
                      .file_type = S_IFDIR, .access = LOOK | EDIT | REARRANGE,
                      .default_size = 256 << 20},
    /* It is scratch space to every decision. services/plan/kept.c makes it last. */
    [PATH_KEEP] = {"keep", "state rw", ROLE_TREE, BACKING_SCRATCH, .writable = true,
                   .access = LOOK | EDIT | REARRANGE, .flags = RULE_FILE},
    [PATH_PROTECT] = {"protect", "bind ro, pin", ROLE_DENIAL, .flags = RULE_BEST_EFFORT},
    [PATH_HIDE] = {"hide", "mask, pin", .role = ROLE_DENIAL},
    [PATH_DEVICE] = {"device", "bind dev", ROLE_NODE, BACKING_HOST, .writable = true,
                     .in_place = true, .file_type = S_IFCHR,
                     .access = RIGHT_READ_FILE | EDIT | RIGHT_IOCTL_DEV, .flags = RULE_OPTIONAL},
    [PATH_SOCKET] = {"socket", "bind ro", ROLE_NODE, BACKING_HOST, .writable = true,
                     .file_type = S_IFSOCK, .access = RIGHT_RESOLVE_UNIX, .flags = RULE_OPTIONAL},
    [PATH_RUN] = {"run", "bind exec", ROLE_CODE, BACKING_HOST, .in_place = true,
                  .access = LOOK | RIGHT_EXECUTE, .flags = RULE_OPTIONAL | RULE_ASK},
    [PATH_DENY_RUN] = {"deny run", "bind noexec", .role = ROLE_DENIAL},
    [PATH_LOAD] = {"load", "bind exec", ROLE_CODE, BACKING_HOST, .in_place = true, .access = LOOK,
                   .flags = RULE_OPTIONAL},
    /* The planner turns it into other grants, once it has found the repositories. */
    [PATH_CHECKOUT] = {"checkout", "fuse on .git", ROLE_NONE,
                       .flags = RULE_BEST_EFFORT | RULE_OPTIONAL},

    [MOUNT_LOADER] = {"loader", "-", ROLE_NONE, .access = RIGHT_READ_FILE | RIGHT_EXECUTE},
    [MOUNT_PROC] = {"proc", "proc", ROLE_OWN, BACKING_BASELINE, .writable = true,
                    .access = LOOK | EDIT},
    [MOUNT_TERMINALS] = {"terminals", "devpts", ROLE_OWN, BACKING_BASELINE, .writable = true,
                         .access = LOOK | EDIT | RIGHT_IOCTL_DEV},
    [MOUNT_LINK] = {"link", "-", .role = ROLE_NONE},
    [MOUNT_GENERATED] = {"generated", "file ro", ROLE_OWN, BACKING_BASELINE,
                         .access = RIGHT_READ_FILE},
    [MOUNT_EMPTY] = {"empty", "directory ro", ROLE_OWN, .backing = BACKING_NONE},
};

const struct path_kind_info *kind_info(uint32_t kind)
{
    static const struct path_kind_info unknown = {"unknown", "-", .role = ROLE_UNKNOWN};
    static const struct path_kind_info fresh_start = {"fresh start", "-", .role = ROLE_NONE};
    if (kind == KIND_FRESH_START)
        return &fresh_start;
    return kind < MOUNT_KINDS && kinds[kind].role != ROLE_UNKNOWN ? &kinds[kind] : &unknown;
}

int kind_compare(uint32_t a, uint32_t b)
{
    if ((a == KIND_FRESH_START) != (b == KIND_FRESH_START))
        return a == KIND_FRESH_START ? -1 : 1;
    if (kind_is_tree(a) != kind_is_tree(b))
        return kind_is_tree(a) ? -1 : 1;
    return (a > b) - (a < b);
}

bool kind_is_rule(uint32_t kind)
{
    return kind < MOUNT_KINDS && (PATH_RULE_KINDS & 1U << kind);
}

bool kind_is_tree(uint32_t kind)
{
    return kind_info(kind)->role == ROLE_TREE;
}

bool kind_is_code(uint32_t kind)
{
    return kind_info(kind)->role == ROLE_CODE;
}

bool kind_is_denial(uint32_t kind)
{
    return kind_info(kind)->role == ROLE_DENIAL;
}

bool kind_is_made(uint32_t kind)
{
    return kind == MOUNT_LINK || kind_info(kind)->role == ROLE_OWN;
}

bool kind_is_read_only_tree(uint32_t kind)
{
    return kind_is_tree(kind) && !kind_info(kind)->writable;
}

bool kind_writes_host(uint32_t kind)
{
    return kind_is_tree(kind) && kind_info(kind)->writable &&
           kind_info(kind)->backing == BACKING_HOST;
}

bool kind_is_draft(uint32_t kind)
{
    return kind_info(kind)->backing == BACKING_DRAFT;
}

bool kind_is_scratch(uint32_t kind)
{
    return kind_info(kind)->backing == BACKING_SCRATCH;
}
