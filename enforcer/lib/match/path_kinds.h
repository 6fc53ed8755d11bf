/*
 * One table describes every kind of path rule and of baseline mount. The compiler, the matcher and
 * the planner ask it what a kind means, so that a new kind is mostly a new row. A kind without a
 * row has ROLE_UNKNOWN: it does not compile, a launch refuses it, and `match_path` hides its path.
 * The services and the compiler call it; it makes no system call, and needs no rights.
 */
#pragma once

#include <sys/types.h>

#include "enforcer/lib/bundle/rules.h"

enum path_role {
    ROLE_UNKNOWN,
    ROLE_TREE,   /* it shows a file or a directory with all beneath it; the deepest one wins */
    ROLE_NODE,   /* it shows one device or socket */
    ROLE_CODE,   /* it lets files be run or mapped, and shows them if no tree does */
    ROLE_DENIAL, /* it takes rights away, whatever is granted beneath it */
    ROLE_OWN,    /* the sandbox makes what lies there, and never looks for it on the host */
    ROLE_NONE,   /* it changes no verdict */
};

/* Whose files lie at a path inside the sandbox. */
enum backing {
    BACKING_NONE,
    BACKING_SCRATCH,
    BACKING_HOST,
    BACKING_DRAFT,
    BACKING_BASELINE
};

/*
 * No bundle holds this kind. The planner puts it first on a path, where it makes `match_path`
 * forget the grants above: at an image's root, and where a tree has been moved among other files.
 */
#define KIND_FRESH_START UINT32_MAX

struct path_kind_info {
    const char *name;  /* the rule's keyword, or what the listing calls a baseline mount */
    const char *mount; /* how it is mounted, in the words of `ambit show --mounts` */
    enum path_role role;
    enum backing backing;
    bool writable;
    bool in_place;         /* Landlock can enforce it without mounts */
    mode_t file_type;      /* what the path must be; 0 is anything but a device or a socket */
    uint32_t access;       /* its Landlock rights; they only add up, so a denial has none */
    uint32_t flags;        /* the options that the rule takes, as `enum rule_flag` */
    uint64_t default_size; /* if this is not 0, the rule takes `size` */
};

/* Never returns NULL, whatever the number. */
const struct path_kind_info *kind_info(uint32_t kind);

/* Sorts the kinds that meet on one path: trees come first, since the others modify them. */
int kind_compare(uint32_t a, uint32_t b);

/* Whether a policy can write it, as opposed to a mount of the baseline. */
bool kind_is_rule(uint32_t kind);
bool kind_is_tree(uint32_t kind);
bool kind_is_code(uint32_t kind);
bool kind_is_denial(uint32_t kind);
/* Whether the sandbox makes the file itself: a link, or a kind with ROLE_OWN. */
bool kind_is_made(uint32_t kind);

/* A tree is exactly one of these four. */
bool kind_is_read_only_tree(uint32_t kind);
bool kind_writes_host(uint32_t kind);
bool kind_is_draft(uint32_t kind);
bool kind_is_scratch(uint32_t kind);
