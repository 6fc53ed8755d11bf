/*
 * These functions find rules in a merged policy by binary search. They go by spelling: what a
 * parameter or a symlink stands for is only known at launch. Each returns NULL, or an empty table,
 * if there is no such rule.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/match/path_kinds.h"

/* Sets of path kinds. */
#define KIND(name) (1U << PATH_##name)
unsigned kinds_where(bool (*holds)(uint32_t kind));

/* The rule of an origin, as it would be spelt. */
const char *origin_rule(const struct policy *policy, origin_id origin);
/* Whether it stands in a standard module. A user's file in `std/` must end in `.ambit`. */
bool origin_is_standard(const struct policy *policy, origin_id origin);

/* A rule of one of `kinds` on exactly this path, and the deepest on it or above it. */
const struct path_rule *rule_on_path(const struct policy *policy, const char *path, unsigned kinds);
const struct path_rule *rule_over_path(const struct policy *policy, const char *path,
                                       unsigned kinds);
/* The first rule whose path starts with the first `length` bytes of `path`. */
const struct path_rule *rule_starting_with(const struct policy *policy, const char *path,
                                           size_t length);

/* The first of the rules on a name or wildcard. The others follow it, by their lowest port. */
const struct host_rule *first_rule_on_name(const struct policy *policy, enum host_kind kind,
                                           const char *name);
/* The next rule on the same name. */
const struct host_rule *next_rule_on_name(const struct policy *policy,
                                          const struct host_rule *rule);

typedef __typeof__((struct policy){0}.requests) request_rules;
typedef __typeof__((struct policy){0}.secrets) secret_rules;

/* The `request` rules on one port of a name, perhaps none. */
request_rules requests_on_host(const struct policy *policy, const char *name, uint32_t port);
/*
 * In a policy whose `request` rules are all on one host: those whose path is the first `length`
 * bytes of `path` and a `*`. With a `length` that takes in the NUL, those on exactly that path.
 */
request_rules requests_on_path(const struct policy *site, const char *path, size_t length);

secret_rules secrets_named(const struct policy *policy, const char *variable);
const struct variable *variable_named(const struct policy *policy, const char *name);
const struct param *param_named(const struct policy *policy, const char *name);
/* The first `listen` rule on this port or a higher one. */
const struct listen_rule *listen_from(const struct policy *policy, uint32_t port);
/* Whether this is the first in a row of ports that one rule gave. */
bool listen_starts_rule(const struct policy *policy, const struct listen_rule *rule);
