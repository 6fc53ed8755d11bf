/*
 * This header declares the steps of the egress back end, and the table that they fill. Those that
 * return a text return NULL, or what went wrong.
 */
#pragma once

#include "bpf/egress.h"
#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/match/address.h"

typedef TABLE(struct host_rule) host_rules;

/* The table that bpf/egress.h describes, while it is being filled. */
struct egress_table {
    struct arena *arena;
    const struct bundle *bundle;
    TABLE(struct table_key) keys;
    TABLE(struct table_value) values;
    uint32_t classes;
};

/*
 * Adds a range of addresses as a class of its own, with the routes that `match_dial` gives for
 * `sample` under `rules` alone. Those must be all the rules that cover the whole range, and no
 * other; they are reordered. Does nothing once the table is over TABLE_MAX_ENTRIES.
 */
void table_add_class(struct egress_table *table, struct address_range range,
                     const struct address *sample, host_rules rules);
void table_add_listens(struct egress_table *table);

/* Gives names their stand-ins in `bundle`, and adds a class for each. */
const char *egress_add_names(struct egress_table *table, struct bundle *bundle);
/* Adds a class for each range that a rule names, and for each that has a meaning of its own. */
void egress_add_ranges(struct egress_table *table);

/* Fills the bundle's maps, programs and code. */
const char *egress_add_programs(struct arena *arena, struct bundle *bundle, size_t entries);
