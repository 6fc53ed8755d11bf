/*
 * Hosts and ports fall into cells, within which the same rules of both policies match. One sample
 * of each cell is put to the enforcer's functions, with those rules alone.
 */
#pragma once

#include "compiler/front/values/host_target.h"
#include "compiler/review/diff/pass.h"

/* A secret cuts cells too. It takes part as a denial of no protocol, which matches nothing. */
struct sided_rule {
    const struct host_rule *rule;
    enum side side;
};

struct cell {
    struct target sample;
    uint32_t last_port;
    struct host_rule *rules[SIDES]; /* copies */
    size_t counts[SIDES];
    struct rule_budget *budgets[SIDES]; /* room for as many */
};

struct host_comparer {
    struct pass *pass;
    bool *reported[SIDES]; /* by origin: a rule is blamed once */
    /* For each port, how many of those below it the new side lets some name reach. */
    uint32_t *named_ports;
    struct account *accounts;
};

/* Calls `compare_cell` for each cell that some rule matches. */
void sweep_names(struct host_comparer *comparer);
void sweep_addresses(struct host_comparer *comparer);
void compare_cell(struct host_comparer *comparer, const struct cell *cell);

/* One side's policy, with no network rule but the cell's. */
struct policy cell_policy(const struct pass *pass, const struct cell *cell, enum side side);
/* Blames the old denial if there is one, else the new grant. Returns whether that is news. */
bool claim_blame(struct host_comparer *comparer, const struct cell *cell,
                 const struct finding *finding);

/* For a name that either side inspects. Returns whether the new side allows another request. */
bool compare_requests(struct host_comparer *comparer, const struct cell *cell);
void compare_secrets(struct pass *pass);

struct rule_budget {
    origin_id origin;
    struct budget budget;
};
typedef TABLE(struct rule_budget) budget_list;

void budgets_open(struct host_comparer *comparer);
/* Takes the grants that match something that both sides allow. `unit` is what they count. */
void budgets_charge(struct host_comparer *comparer, budget_list old, budget_list new,
                    const char *unit);
void budgets_close(struct host_comparer *comparer);
