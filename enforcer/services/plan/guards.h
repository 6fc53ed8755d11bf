/*
 * This module holds the guards of one run: which files they apply to, and how much of their budgets
 * is spent. Init calls it with the workload's rights, and `ambit explain` with its user's.
 */
#pragma once

#include "enforcer/lib/host/caller.h"
#include "enforcer/services/plan/view.h"

struct tally {
    uint64_t started;
    LIST(int64_t) times; /* of the last `count` starts, as a ring */
};

/* A file that `deny run` names, and that has other names which no mount covers. */
struct denied_file {
    const struct grant *grant;
    struct stat status;
};

struct guards {
    const struct view *view;
    struct stat *files;    /* one for each of `view->guarded` */
    struct tally *tallies; /* one for each of the policy's guards */
    LIST(struct denied_file) denied;
    bool commands_ask; /* some `run` rule has `ask` */
};

/* The guards that one start has met so far. Their list is on the heap. */
struct guard_matches {
    const struct guard *refusal;
    const struct guard *question;
    LIST(const struct guard *) budgets;
};

struct guards guards_open(const struct view *view);

/* Whether the policy has a rule on commands that no mount enforces on this host. */
bool guards_need_init(const struct guards *guards);

/* Whether a guard or an `ask` applies to some file, so that no start may go unexamined. */
bool guards_stop_commands(const struct guards *guards);

/* The `deny run` on another name of this file, or NULL. */
const struct grant *guards_denial(const struct guards *guards, const struct program *program);

/* Adds the guards on this file. `arguments` leave out the command's name. */
void guards_match(const struct guards *guards, const struct program *program,
                  const char *const *arguments, struct guard_matches *matches);

/* The first budget that has no start left, or NULL. */
const struct guard *guards_spent(const struct guards *guards, const struct guard_matches *matches);
void guards_charge(const struct guards *guards, const struct guard_matches *matches);
