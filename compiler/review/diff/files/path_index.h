/*
 * The index holds the path rules of both sides, in one tree for each root: `/`, `~` and every
 * parameter.
 */
#pragma once

#include "compiler/review/diff/pass.h"

enum {
    ROOT_ABSOLUTE,
    ROOT_HOME,
    FIRST_PARAM
};

/* A rule. One on a command's name is entered once for each directory of the search path. */
struct entry {
    struct mount_entry rule;
    enum side side;
    size_t root;
    const char *directory; /* from the root to the first wildcard: empty, or starts with `/` */
    const char *wildcard;  /* the rest, or empty */
    phrase pattern;        /* the components of `wildcard`, but for a first `**` */
    bool deep;             /* it had that `**` */
    const char *command;   /* the bare name, or NULL */
    bool changed;          /* the other side lacks it */
    bool gains;            /* for the comparison: the command gains a right if it is found here */
    /* For the comparison: the old tree that this one's size uses up. */
    const struct entry *counted_in;
};

struct node {
    const char *name;
    TABLE(struct node *) children; /* by name */
    TABLE(struct entry *) entries;
    bool is_point; /* a verdict may change here, or a parameter's bound lies here */
    bool is_bound;
};

struct bound {
    size_t root;
    phrase names;
};

struct root {
    const char *name; /* empty, `~` or `$NAME` */
    struct node top;
    TABLE(struct bound) bounds; /* none means anywhere */
    bool in_home;               /* some bound is */
    bool shared;                /* both sides know it */
};

struct index {
    struct root *roots;
    size_t root_count;
    struct entry *entries;
    size_t entry_count;
    const char *other; /* a file name that no rule singles out; NULL if the rules defy analysis */
    bool changed;
    bool in_home; /* some parameter has a bound there */
};

struct index index_build(const struct pass *pass);
const struct node *node_child(const struct node *node, const char *name);

/* Whether a component of a pattern, with at most one `*`, matches a name. */
bool name_fits(const char *pattern, const char *name);
