/*
 * This file compares the budgets of network rules. An old budget bounds the sum over all that its
 * rule matches. The new side keeps that bound if one budget that is no larger matches all those
 * cells, or if the cells' tightest add up to no more.
 */
#include <stdlib.h>

#include "compiler/base/order.h"
#include "compiler/review/diff/network/compare_network.h"

#define UNBOUNDED UINT64_MAX

enum measure {
    UPLOAD,
    RATE,
    TOTAL,
    MEASURES
};

struct share {
    origin_id origin;
    uint64_t amount;
};

/* One measure of one old rule. */
struct account {
    uint64_t bound; /* 0 until a cell is charged */
    const char *unit;
    TABLE(struct share) tightest;
    origin_id *common; /* the new rules that alone keep the bound, in every cell so far */
    size_t common_count;
    bool exceeded; /* by a single cell */
    bool overlaps; /* some cell has several budgets, so the sum may never be reached */
    origin_id culprit;
};

/* How much `budget` lets through, in the terms of the old rule's. */
static uint64_t amount_of(const struct budget *budget, enum measure measure, uint32_t window)
{
    const uint64_t total = budget->total != 0 ? budget->total : UNBOUNDED;
    if (measure == UPLOAD)
        return budget->upload != 0 ? budget->upload : UNBOUNDED;
    const uint64_t rate = measure == RATE && budget->rate != 0
                              ? uses_within(budget->rate, budget->period, window)
                              : UNBOUNDED;
    return rate < total ? rate : total;
}

void budgets_open(struct host_comparer *comparer)
{
    comparer->accounts =
        arena_alloc(comparer->pass->arena, comparer->pass->old->origins.count * MEASURES,
                    sizeof(struct account));
}

static void keep_common(struct account *account, budget_list new)
{
    size_t kept = 0;
    for (size_t i = 0; i < account->common_count; i++) {
        bool matches = false;
        FOR_EACH(rule, new)
            matches = matches || rule->origin == account->common[i];
        if (matches)
            account->common[kept++] = account->common[i];
    }
    account->common_count = kept;
}

static void charge(struct arena *arena, struct account *account, enum measure measure,
                   uint32_t window, budget_list new)
{
    const bool first = account->tightest.count == 0;
    if (first)
        account->common = arena_alloc(arena, new.count, sizeof(origin_id));

    struct share tightest = {ORIGIN_BASELINE, UNBOUNDED};
    size_t budgets = 0;
    FOR_EACH(rule, new) {
        const uint64_t amount = amount_of(&rule->budget, measure, window);
        budgets += amount != UNBOUNDED;
        if (amount <= tightest.amount)
            tightest = (struct share){rule->origin, amount};
        if (first && amount <= account->bound)
            account->common[account->common_count++] = rule->origin;
    }
    keep_common(account, new);
    *APPEND(arena, account->tightest) = tightest;
    account->overlaps |= budgets > 1;
    if (!account->exceeded)
        account->culprit = tightest.origin;
    account->exceeded |= tightest.amount > account->bound;
}

void budgets_charge(struct host_comparer *comparer, budget_list old, budget_list new,
                    const char *unit)
{
    FOR_EACH(rule, old) {
        const uint64_t bounds[MEASURES] = {rule->budget.upload, rule->budget.rate,
                                           rule->budget.total};
        for (enum measure measure = 0; measure < MEASURES; measure++) {
            if (bounds[measure] == 0)
                continue;
            struct account *account = &comparer->accounts[rule->origin * MEASURES + measure];
            account->bound = bounds[measure];
            account->unit = measure == UPLOAD ? "bytes sent" : unit;
            charge(comparer->pass->arena, account, measure, rule->budget.period, new);
        }
    }
}

static int compare_shares(const void *left, const void *right)
{
    return ORDER(((const struct share *)left)->origin, ((const struct share *)right)->origin);
}

static bool sum_is_within(const struct account *account)
{
    qsort((void *)account->tightest.items, account->tightest.count, sizeof(struct share),
          compare_shares);
    uint64_t left = account->bound;
    FOR_EACH(share, account->tightest) {
        if (share > account->tightest.items && share[-1].origin == share->origin)
            continue;
        if (share->amount > left)
            return false;
        left -= share->amount;
    }
    return true;
}

void budgets_close(struct host_comparer *comparer)
{
    static const char *const names[MEASURES] = {"budget", "rate", "total"};
    struct pass *pass = comparer->pass;
    for (size_t i = 0; i < pass->old->origins.count * MEASURES; i++) {
        const struct account *account = &comparer->accounts[i];
        if (account->bound == 0 || account->common_count > 0 || sum_is_within(account))
            continue;
        const bool certain = account->exceeded || !account->overlaps;
        pass_add(
            pass,
            (struct finding){
                .effect = certain ? EFFECT_WIDER : EFFECT_UNPROVEN,
                .subject =
                    arena_format(pass->arena, "the %s of %s", names[i % MEASURES], account->unit),
                .note = account->exceeded ? NULL : "separate budgets add up to more than the one",
                .old_rule = (origin_id)(i / MEASURES),
                .new_rule = account->culprit,
            });
    }
}
