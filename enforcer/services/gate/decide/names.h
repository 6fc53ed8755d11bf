/*
 * This module knows which name each stand-in address stands for. A wildcard's names get the
 * addresses of its block in the order of their first lookup, and keep them for the whole run. It
 * runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/decide/site.h"

struct names {
    const struct bundle *bundle;
    struct block *blocks; /* one for each stand-in entry of the bundle */
    void *tree;           /* the names that were given an address */
};

void names_init(struct names *names, const struct bundle *bundle);

/* Whether the name is allowed on at least one port. */
struct ruling names_rule(const struct names *names, const char *name);

/* The stand-in of an allowed name, in host byte order; 0 if its wildcard has none left. */
uint32_t names_assign(struct names *names, const char *name);

/* The name behind an address, or "". It is never freed. */
const char *names_at(const struct names *names, const struct address *address);

/* Whether a rule spells this very name, so that the workload chose no part of it. */
bool names_is_listed(const struct names *names, const char *name);
