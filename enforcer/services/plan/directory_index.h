/*
 * An index lists the directories of a tree, and says which of a few names occur beneath each. The
 * names are those that follow a `**`. A scan for wildcards uses it only to pass over the
 * directories where it would find nothing, and reads all the others itself. So whatever the index
 * cannot be sure of, it says may hold any name.
 *
 * The planner makes the index before the workload starts, and sends it to the clean-up. That reads
 * again only the directories whose inode or time of change differs, neither of which a workload can
 * set. No index is ever stored. `ambit` makes one too, with its user's rights.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "enforcer/lib/base/options.h"
#include "enforcer/services/plan/pattern.h"

#define ANY_NAME UINT32_MAX

/* It lives in the pool. */
struct indexed_directory {
    const char *name;
    LIST(struct indexed_directory) children; /* sorted by name */
    uint32_t holds; /* a bit for each of the index's names that may occur in it or beneath it */
    struct directory_stamp {
        dev_t device;
        ino_t inode;
        int64_t changed_ns; /* 0 if a later change might not show in it */
    } stamp;
};

struct directory_index {
    word_list names;              /* each may hold a `*`, or be `@`; in the pool */
    struct indexed_directory top; /* its name is its path */
    bool is_stale;                /* it must be compared with the directories before its next use */
};

/* In the pool. */
struct directory_indexes {
    struct directory_index *items;
    size_t count;
};

/* Where a scan stands in an index. Both are NULL where none applies. */
struct index_place {
    const struct directory_index *index;
    const struct indexed_directory *directory;
};

/* Makes an index for each root of these wildcards that has none yet. It needs the pool. */
void indexes_add(struct directory_indexes *indexes, const struct wildcard *wildcards, size_t count);

/* Call when the trees may have changed. */
void indexes_mark_stale(struct directory_indexes *indexes);

/* The top of the index that starts at this path, if that knows a name of these patterns. */
struct index_place indexes_find(struct directory_indexes *indexes, const char *path,
                                const pattern_list *patterns);

struct index_place index_descend(struct index_place parent, const char *name);

/* Whether it is certain that none of the patterns matches anything in or beneath the directory. */
bool index_rules_out(struct index_place place, const pattern_list *patterns);

/* Whether this open directory is the one that was indexed, and has the same entries as then. */
bool index_still_holds(struct index_place place, int directory);
