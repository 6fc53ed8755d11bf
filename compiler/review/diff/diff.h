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

struct comparison {
    const struct bundle *old;
    const struct bundle *new;
    TABLE(struct finding) findings;
    size_t counts[EFFECTS];
};

enum diff_answer {
    DIFF_NO_WIDER,
    DIFF_WIDER,
    DIFF_UNPROVEN,
};

/* Finds all that `new` allows beyond `old`. */
struct comparison diff_widenings(struct arena *arena, const struct bundle *old,
                                 const struct bundle *new);
/* Adds the reverse, and neutral changes. They are for the reader and never change the answer. */
void diff_add_narrowings(struct arena *arena, struct comparison *comparison);

enum diff_answer diff_answer(const struct comparison *comparison);
