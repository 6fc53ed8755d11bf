/*
 * A proposal is a policy in the making. Each rule is compiled with all before it and resolved on
 * this host, so "is this allowed yet?" is always answered by the enforcer's own code.
 */
#pragma once

#include "compiler/back/compile.h"
#include "compiler/tools/learn/job_record.h"
#include "enforcer/services/plan/view.h"

struct proposed {
    const char *keyword;
    const char *word;    /* ready to print, from `format_rule_word` or `format_rule_path` */
    const char *options; /* or NULL */
    const char *comment; /* or NULL; any bytes */
};

struct proposal {
    struct arena *arena;
    const char *path; /* where it will be saved */
    bool extends;     /* its first rule uses a policy of the user's */
    const struct record *record;
    TABLE(char *) filled_caches; /* in which the job found a file */
    TABLE(struct proposed) rules;
    TABLE(char *) notes; /* what the job did that no rule covers */

    /* What the rules so far mean. The view lives in the pool, until they next change. */
    const struct compilation *compiled;
    struct launch launch;
    struct view view;
    const char *home;
    const char *cwd;
};

/* `from` may be NULL. Returns false after printing why that policy does not hold here. */
bool proposal_open(struct proposal *proposal, const char *from, word_list sets);

/* Returns false, and changes nothing, if the rule has no word, or does not compile or resolve. */
bool proposal_add(struct proposal *proposal, struct proposed rule);
void proposal_drop_last(struct proposal *proposal);

void proposal_note(struct proposal *proposal, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Notes that one of the user's own rules refuses `what`. */
void proposal_note_denial(struct proposal *proposal, const char *what, origin_id origin);

const struct policy *proposal_policy(const struct proposal *proposal);
struct path_verdict proposal_verdict(const struct proposal *proposal, const char *path);
