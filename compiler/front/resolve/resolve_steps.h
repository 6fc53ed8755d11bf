/* This header declares the steps of resolution, and the state that they share. */
#pragma once

#include "compiler/base/text.h"
#include "compiler/front/resolve/resolve.h"

/* What the origins of one file have in common. */
struct unit_origin {
    text_id file;
    origin_id used_by;
};

/* The directories of one `path` rule. */
struct search_list {
    const struct rule *rule;
    TABLE(struct search_dir) directories;
    size_t taken; /* how many of them are in the search path so far */
};

struct resolver {
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct resolution *result;
    struct policy *policy; /* the result's */
    struct unit_origin *units;
    bool incomplete;             /* a declaration may be missing because of an earlier error */
    bool checkout_may_fall_back; /* every `use std/checkout` has `best-effort` */
    TABLE(struct search_list) searches;
    uint64_t ports_in_ranges;     /* of `listen`, so far */
    const struct rule *reason_of; /* the items of a list share one copy of its reason */
    text_id reason;
};

/* A rule's options, checked and with their amounts read. */
struct option_values {
    const struct token *given[OPTION_KINDS];
    uint32_t flags;
    uint32_t protocol;
    uint64_t size;
    uint64_t grace;
    struct budget budget;
    const char *place;    /* of `at`, or NULL */
    const char *spelling; /* each with a space before it */
};

/* One item of a rule's list. */
struct item {
    const struct rule *rule;
    const struct token *word;
    const char *keyword; /* `read`, or `deny run` */
    uint32_t variant;    /* the path kind or the rule flag that the keyword stands for */
    const struct option_values *options;
};

#define OPTION(name) (1U << OPTION_##name)

/* Reports each option that is wrong, or not among `allowed`. */
void options_read(struct resolver *resolver, const struct rule *rule, const char *keyword,
                  unsigned allowed, struct option_values *values);

text_id text_add(struct resolver *resolver, const char *text);
origin_id origin_add(struct resolver *resolver, const struct item *item, const char *spelling);
/* With the spelling `KEYWORD OPERAND OPTIONS`. */
origin_id origin_add_item(struct resolver *resolver, const struct item *item, const char *operand);

/* Reports the problem, if there is one, and says whether there was. */
bool failed(struct resolver *resolver, struct span span, const struct problem *problem);
/* Points at the later rule of two, or the one that is not in the standard library. */
void report_conflict(struct resolver *resolver, origin_id a, origin_id b, const char *why,
                     const char *hint);

/* Each adds one item to the policy, or reports why not. */
void resolve_param(struct resolver *resolver, const struct item *item);
void resolve_path(struct resolver *resolver, const struct item *item);
void resolve_search(struct resolver *resolver, const struct item *item);
void resolve_guard(struct resolver *resolver, const struct item *item);
void resolve_connect(struct resolver *resolver, const struct item *item);
void resolve_request(struct resolver *resolver, const struct item *item);
void resolve_secret(struct resolver *resolver, const struct item *item);
void resolve_listen(struct resolver *resolver, const struct item *item);
void resolve_network(struct resolver *resolver, const struct item *item);
void resolve_env(struct resolver *resolver, const struct item *item);
void resolve_setenv(struct resolver *resolver, const struct item *item);
void resolve_syscall(struct resolver *resolver, const struct item *item);
void resolve_limit(struct resolver *resolver, const struct item *item);
void resolve_setting(struct resolver *resolver, const struct item *item);
void resolve_image(struct resolver *resolver, const struct item *item);
void resolve_workdir(struct resolver *resolver, const struct item *item);

/* Takes `enum path_feature`. Returns NULL after reporting what is wrong. */
const char *rule_path_read(struct resolver *resolver, const struct token *word, unsigned features);
/* Reads the word after `at`. Returns NULL, or what is wrong. */
const struct problem *place_parse(struct arena *arena, const struct token *word,
                                  const char **place);
/* Records the `at` of a path rule. */
void place_add(struct resolver *resolver, const struct item *item, const struct path_rule *rule);

void setting_add(struct resolver *resolver, origin_id origin, enum setting_kind kind);
/* What is wrong with giving the workload a variable of this name, or NULL. */
const struct problem *variable_check(struct arena *arena, const char *name);
/* Both need the parameters to be merged. They return NULL, or what is wrong. */
const struct problem *param_use(struct resolver *resolver, const char *name);
const struct problem *param_use_in_path(struct resolver *resolver, const char *path);

/* Decides whether the rule keeps a file. Returns false after reporting what is wrong. */
bool keep_complete(struct resolver *resolver, const struct item *item, struct path_rule *rule);
/* Call it when every rule is resolved, and before they are merged. */
void keep_settle(struct resolver *resolver);

/* These sort the tables by content, and make one rule of those that meet. */
void merge_params(struct resolver *resolver);
void merge_rules(struct resolver *resolver);
void merge_search(struct resolver *resolver);

/* After merging: lets a plain `run any` outweigh `ask`, and adds the settings that `ask` implies.
 */
void settle_questions(struct resolver *resolver);
/* Before the merge, which forgets which of a host's `request` rules said `private`. */
void check_private_questions(struct resolver *resolver);

/* Reports rules that are sound alone, but cannot be enforced together. */
void check_conflicts(struct resolver *resolver);

/* Its part for `isolation`. Returns false if there are two, so that no other conflict matters. */
bool check_own_kernel(struct resolver *resolver);
/* Its part for `image` and `at`. */
void check_places(struct resolver *resolver);
