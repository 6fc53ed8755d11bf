/*
 * A pass is one direction of a comparison. Narrowings are the widenings of a pass with the sides
 * swapped.
 */
#pragma once

#include "compiler/review/diff/diff.h"

enum side {
    OLD,
    NEW,
    SIDES
};

struct pass {
    struct arena *arena;
    const struct bundle *bundles[SIDES];
    const struct policy *old;
    const struct policy *new;
    bool swapped;
    const char *area; /* of the findings to come */
    struct comparison *result;
    condition_list *conditions; /* NULL unless the old side is read as a boundary */
};

/* Takes a finding as this pass sees it. Without a subject, the witness is spelt out. */
void pass_add(struct pass *pass, struct finding finding);
/* A setting that is looser on the new side. */
void pass_loosened(struct pass *pass, const char *subject, origin_id old_rule, origin_id new_rule);
/* The origin of a rule that may be NULL. */
#define ORIGIN_OF(rule) ((rule) != NULL ? (rule)->origin : ORIGIN_BASELINE)

/* Whether a text of the old side's equals one of the new side's. */
bool text_is_unchanged(const struct pass *pass, text_id old, text_id new);

/* The note for what the old side asks about, and the new side allows outright. */
#define NOTE_UNASKED "the wider side allows it without a question"

/* A witness of two words, or three unless `third` is NULL. */
struct witness witness_of(struct arena *arena, const char *first, const char *second,
                          const char *third);

/* The most uses that `count` a `period` permits in any `window`, both in seconds. */
uint64_t uses_within(uint32_t count, uint32_t period, uint32_t window);

/* boundary.c. Gives the boundary as it applies to a policy, which may lack some of its parameters
 * and search directories. */
const struct bundle *boundary_for(struct arena *arena, const struct bundle *boundary,
                                  const struct policy *policy);
bool search_lists(const struct policy *policy, const char *directory);
/* Whether a path starts from a parameter that the policy does not have. */
bool starts_from_unknown(struct arena *arena, const struct policy *policy, const char *path);
/* Returns false, and adds nothing, if the new side's launches could not check it or never meet it.
 */
bool condition_add(const struct pass *pass, struct condition condition);

void compare_modes(struct pass *pass);
void compare_params(struct pass *pass);
void compare_places(struct pass *pass);
/* It calls `compare_files` and `compare_asked_commands`, once more if there is an image. */
void compare_all_files(struct pass *pass);
void compare_files(struct pass *pass);
void compare_checkouts(struct pass *pass);
void compare_asked_commands(struct pass *pass);
void compare_guards(struct pass *pass);
void compare_network(struct pass *pass);
void compare_variables(struct pass *pass);
void compare_syscalls(struct pass *pass);
void compare_limits(struct pass *pass);
