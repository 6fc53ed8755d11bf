/*
 * Hosts and ports fall into cells, within which the same rules of both policies match. One sample
 * of each cell is put to the enforcer's functions, with those rules alone.
 */
#pragma once

#include "compiler/diff/pass.h"
#include "compiler/values/target.h"

struct sided_rule {
    const struct host_rule *rule;
    enum side side;
};
typedef TABLE(struct sided_rule) rule_set;

struct cell {
    struct target sample;
    uint32_t last_port;
    struct host_rule *rules[SIDES]; /* copies */
    size_t counts[SIDES];
};

struct survey {
    struct pass *pass;
    bool *reported[SIDES]; /* by origin: a rule is blamed once */
    /* For each port, how many of those below it the new side lets some name reach. */
    uint32_t *named_ports;
    struct account *accounts;
};

/* Calls `judge_cell` for each cell that some rule matches. */
void sweep_names(struct survey *survey);
void sweep_addresses(struct survey *survey);
void judge_cell(struct survey *survey, const struct cell *cell);

void budgets_open(struct survey *survey);
/* Takes a cell that both sides allow. */
void budgets_charge(struct survey *survey, const struct cell *cell);
void budgets_close(struct survey *survey);
