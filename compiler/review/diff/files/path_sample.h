/*
 * A sample is one absolute path, with the roots that are supposed to lie above it, and what each
 * side decides about it.
 */
#pragma once

#include "compiler/review/diff/files/path_index.h"
#include "enforcer/lib/match/path.h"

enum {
    MOST_PLACED = 4,       /* `/`, `~` and two parameters */
    SAMPLE_DEPTH = 400,    /* a rule's path for each of them, and a wildcard's */
    MOST_STEPS = 50000000, /* of a few seconds; then the answer is that there is no proof */
};

enum right {
    RIGHT_DEVICE = 1 << 0,
    RIGHT_SOCKET = 1 << 1,
    RIGHT_HOST_WRITE = 1 << 2,
    RIGHT_WRITE = 1 << 3, /* the host's file, or a draft of it */
    RIGHT_READ = 1 << 4,  /* the host's file */
    RIGHT_SPACE = 1 << 5, /* any kind of writing, scratch included */
    RIGHT_RUN = 1 << 6,
    RIGHT_LOAD = 1 << 7,
    RIGHT_CREATE = 1 << 8, /* on the host, should the path be missing at launch */
    RIGHT_KEEP = 1 << 9,   /* what is written lasts, in the state folder */
};

enum {
    RIGHT_BITS = 10 /* how many of those there are */
};

struct placement {
    size_t root;
    size_t depth; /* the root is the first so many names of the path */
};

/* A rule that applies, and to how many names of the path. */
struct hit {
    struct entry *entry;
    size_t depth;
};

/* A verdict of `match_path`. Each hit is NULL, or holds until the side is next decided. */
struct path_decision {
    uint32_t rights;
    const struct hit *tree;
    const struct hit *code; /* `run`, else `load` */
    const struct hit *deny_run;
    const struct hit *protect;
    const struct hit *hide;
    const struct hit *write; /* the deepest `write`, even if it is overruled */
};

struct path_sample {
    const struct pass *pass;
    struct index index;
    const char *names[SAMPLE_DEPTH];
    size_t depth;
    struct placement placed[MOST_PLACED];
    size_t placed_count;
    uint64_t steps; /* a measure of the work so far */
    size_t watched; /* an index into `placed`, or 0 */
    bool disturbed; /* a root that was placed earlier has a rule beneath that one */

    /* What `sample_find_rules` found. */
    struct hit *hits; /* from the top down */
    size_t hit_count;
    struct hit *open; /* wildcards that could match further down, at their directory's depth */
    size_t open_count;
    bool changed;    /* the sides have different rules here */
    bool mixed;      /* the rules start from several roots */
    bool named;      /* a `run` rule's name may lead here */
    bool impossible; /* a side would refuse to start with the roots placed so */

    struct grant *grants;
    const struct hit **sources[SIDES];
    char chain[2 * SAMPLE_DEPTH + 1];
};

struct path_sample *sample_open(const struct pass *pass);
void sample_find_rules(struct path_sample *sample);
/* After `sample_find_rules`. `found` supposes that the search for a command's name ends at this
 * path. */
struct path_decision sample_decide(struct path_sample *sample, enum side side, bool found);
/* The names from `first` up to `end`, each after a slash, behind `start`. */
const char *sample_format(const struct path_sample *sample, const char *start, size_t first,
                          size_t end);
