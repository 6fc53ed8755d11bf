/*
 * This file gives stand-in addresses to names, and finds the name behind one. It runs in the gate,
 * which has no privilege.
 */
#include "enforcer/services/gate/decide/names.h"

#include <search.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/cursor.h"

struct block {
    LIST(const char *) given; /* in order of address */
    bool has_run_out;
};

struct assignment {
    const char *name;
    uint32_t address;
};

void names_init(struct names *names, const struct bundle *bundle)
{
    *names = (struct names){.bundle = bundle};
    names->blocks = allocate((bundle->stand_ins.count + 1) * sizeof(*names->blocks));
}

/* The lowest open port is the first of a grant, or the first after a denial. */
struct ruling names_rule(const struct names *names, const char *name)
{
    const struct policy *policy = &names->bundle->policy;
    origin_id denial = ORIGIN_BASELINE;
    FOR_EACH(rule, policy->hosts) {
        if (!host_rule_covers_name(policy, rule, name))
            continue;
        const bool denies = rule->flags & RULE_DENY;
        const uint32_t port = denies ? rule->port_high + 1 : rule->port_low;
        if (denies)
            denial = rule->origin;
        if (port > UINT16_MAX)
            continue;
        const struct host_verdict verdict = match_name(policy, name, (uint16_t)port);
        if (verdict.protocols != 0)
            return (struct ruling){.cause = CAUSE_NONE, .origin = verdict.origin};
    }
    return ruling_refused_by(denial);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct assignment *)left)->name,
                  ((const struct assignment *)right)->name);
}

static struct block *block_of(const struct names *names, const struct stand_in *entry)
{
    return &names->blocks[entry - names->bundle->stand_ins.items];
}

static uint32_t assign_next(struct names *names, const struct stand_in *entry, const char *name)
{
    struct block *block = block_of(names, entry);
    if (block->given.count == entry->count) {
        const char *suffix = policy_text(&names->bundle->policy, entry->name);
        if (!block->has_run_out)
            notice("`%s%s` has used all its %u stand-in addresses, so %s and further new names "
                   "under it do not resolve in this run; give busy names rules of their own",
                   host_wildcard_prefix(entry->kind, suffix), suffix, entry->count, name);
        block->has_run_out = true;
        return 0;
    }
    struct assignment *assignment = allocate(sizeof(*assignment));
    assignment->name = format_text("%s", name);
    assignment->address = entry->first + (uint32_t)block->given.count;
    *PUSH(block->given) = assignment->name;
    if (tsearch(assignment, &names->tree, compare_names) == NULL)
        fail("out of memory");
    return assignment->address;
}

uint32_t names_assign(struct names *names, const char *name)
{
    const struct stand_in *entry = stand_in_for_name(names->bundle, name);
    if (entry == NULL)
        return 0;
    if (entry->kind == HOST_NAME)
        return entry->first;
    const struct assignment wanted = {.name = name};
    struct assignment *const *known = tfind(&wanted, &names->tree, compare_names);
    return known != NULL ? (*known)->address : assign_next(names, entry, name);
}

const char *names_at(const struct names *names, const struct address *address)
{
    const struct stand_in *entry = stand_in_at(names->bundle, address);
    if (entry == NULL)
        return "";
    if (entry->kind == HOST_NAME)
        return policy_text(&names->bundle->policy, entry->name);
    struct cursor ipv4 = {.next = &address->bytes[12], .left = 4};
    const uint32_t index = cursor_number(&ipv4, 4) - entry->first;
    const struct block *block = block_of(names, entry);
    return index < block->given.count ? block->given.items[index] : "";
}

bool names_is_listed(const struct names *names, const char *name)
{
    const struct stand_in *entry = stand_in_for_name(names->bundle, name);
    return entry != NULL && entry->kind == HOST_NAME;
}
