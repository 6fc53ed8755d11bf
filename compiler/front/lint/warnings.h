/*
 * This header declares what the linter's checks share. They all go by how a rule is written, and
 * none compares every rule with every other.
 */
#pragma once

#include "compiler/front/lint/lint.h"
#include "compiler/front/resolve/rule_lookup.h"

enum warning_id {
    WARNING_NO_EFFECT,
    WARNING_FUTILE_SYSCALL,
    WARNING_BARE_COMMAND,
    WARNING_UNUSED_PARAM,
    WARNING_MISSING_LIMIT,
    WARNING_WRITE_AND_RUN,
    WARNING_DENY_RUN_UNDONE,
    WARNING_WRITABLE_SEARCH_PATH,
    WARNING_WRITE_SINGLE_FILE,
    WARNING_LINK_LOCAL_RANGE,
    WARNING_SHARED_SUFFIX,
    WARNING_ANY_HOST,
    WARNING_UNKNOWN_METHOD,
    WARNING_LITERAL_NAME,
    WARNING_IDS
};

/* How many rules one search looks at. Past that a warning is missed, but compiling stays quick. */
enum {
    MOST_CANDIDATES = 64
};

struct linter {
    struct arena *arena;
    const struct resolution *resolution;
    const struct policy *policy;
    uint32_t *warned; /* for each origin, a bit for each id that it has had */
};

/*
 * Warns about `origin`, or about `other` if only that one was written by the user. `other` may be
 * ORIGIN_BASELINE. Says nothing if either has a reason, or if both are in the standard library.
 */
void warn(struct linter *linter, enum warning_id id, origin_id origin, origin_id other,
          const struct problem *problem);
/* "`RULE` has no effect: WHY `OTHER`". Only the rule's own reason accepts it. */
void warn_no_effect(struct linter *linter, origin_id origin, const char *why, origin_id other);

/* The rule as it would be spelt. */
const char *rule_text(const struct linter *linter, origin_id origin);

/* A denial that takes this name or wildcard away on all of the grant's ports, or NULL. */
const struct host_rule *denial_of_name(const struct policy *policy, enum host_kind kind,
                                       const char *name, const struct host_rule *grant);

void lint_files(struct linter *linter);
void lint_network(struct linter *linter);
void lint_suffixes(struct linter *linter);
void lint_requests(struct linter *linter);
