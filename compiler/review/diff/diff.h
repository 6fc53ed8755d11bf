/*
 * This module compares two policies by meaning. docs/diff.md says what is proved. All lives in the
 * arena.
 */
#pragma once

#include "compiler/base/text.h"
#include "enforcer/lib/bundle/rules.h"

enum effect {
    EFFECT_WIDER,
    EFFECT_UNPROVEN, /* it may be wider */
    EFFECT_FLAGGED,  /* it gives no right, but a reviewer should look at it */
    EFFECT_NARROWER,
    EFFECT_NEUTRAL, /* a change that gives and takes no right */
    EFFECTS
};

typedef text_list phrase;

/* A request that only the wider policy allows, and a launch at which that is so. */
struct witness {
    phrase words; /* as `ambit explain` takes them; none if the finding is about a setting */
    phrase sets;  /* NAME=PATH */
    const char *home;
    bool special; /* other launches may not show the difference */
};

struct finding {
    enum effect effect;
    const char *area;
    const char *subject; /* the request or the setting, in words that suit either direction */
    const char *note;    /* or NULL */
    struct witness witness;
    origin_id old_rule; /* ORIGIN_BASELINE for none */
    origin_id new_rule;
};

/* A launch at which `inner` lies in `outer` was not compared, and so has to be refused. */
struct condition {
    const char *inner;
    const char *outer; /* it may have wildcards */
    bool may_be_equal; /* only a path strictly beneath `outer` is ruled out */
    const char *rule;  /* of the boundary, with its file and line */
};

typedef TABLE(struct condition) condition_list;

struct comparison {
    const struct bundle *old;
    const struct bundle *new;
    TABLE(struct finding) findings;
    size_t counts[EFFECTS];
    condition_list conditions; /* only `diff_within` makes any */
};

enum diff_answer {
    DIFF_NO_WIDER,
    DIFF_WIDER,
    DIFF_UNPROVEN,
};

/* Finds all that `new` allows beyond `old`. */
struct comparison diff_widenings(struct arena *arena, const struct bundle *old,
                                 const struct bundle *new);
/*
 * The same against a boundary, which is read more generously. The answer holds only at launches
 * that meet the result's conditions.
 */
struct comparison diff_within(struct arena *arena, const struct bundle *boundary,
                              const struct bundle *policy);
/* Adds the reverse, and neutral changes. They are for the reader and never change the answer. */
void diff_add_narrowings(struct arena *arena, struct comparison *comparison);

enum diff_answer diff_answer(const struct comparison *comparison);
