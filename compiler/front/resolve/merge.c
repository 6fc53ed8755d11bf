/*
 * This file makes the order of rules irrelevant. Each table is sorted by its key, and rules with
 * one key are joined by an operation whose result does not depend on which came first.
 */
#include "compiler/front/resolve/resolve_steps.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/order.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/match/path_kinds.h"

#define TEXT_ORDER(field) strcmp(policy_text(policy, a->field), policy_text(policy, b->field))
#define FIELD_ORDER(field) ORDER(a->field, b->field)
#define BUDGET_ORDER                                                                               \
    FIELD_ORDER(budget.upload), FIELD_ORDER(budget.rate), FIELD_ORDER(budget.period),              \
        FIELD_ORDER(budget.total)

/* Defines `TYPE_key`, which compares two records by the given fields in turn. */
#define KEY(type, ...)                                                                             \
    static int type##_key(const struct policy *policy, const void *left, const void *right)        \
    {                                                                                              \
        const struct type *a = left;                                                               \
        const struct type *b = right;                                                              \
        (void)policy;                                                                              \
        return FIRST_ORDER(__VA_ARGS__);                                                           \
    }

KEY(setting, FIELD_ORDER(kind))
KEY(param, TEXT_ORDER(name))
KEY(path_rule, TEXT_ORDER(path), kind_compare(a->kind, b->kind))
KEY(guard, TEXT_ORDER(command), FIELD_ORDER(kind), TEXT_ORDER(words), FIELD_ORDER(count),
    FIELD_ORDER(period))
KEY(host_rule, FIELD_ORDER(kind), TEXT_ORDER(name),
    memcmp(&a->address, &b->address, sizeof(a->address)), FIELD_ORDER(prefix),
    FIELD_ORDER(port_low), FIELD_ORDER(port_high), FIELD_ORDER(flags), FIELD_ORDER(protocols),
    BUDGET_ORDER)
KEY(listen_rule, FIELD_ORDER(port))
KEY(request_rule, TEXT_ORDER(name), FIELD_ORDER(port), TEXT_ORDER(path), TEXT_ORDER(method),
    FIELD_ORDER(flags), BUDGET_ORDER)
KEY(secret_rule, TEXT_ORDER(variable), TEXT_ORDER(name), FIELD_ORDER(port))
KEY(variable, TEXT_ORDER(name))
KEY(syscall_rule, TEXT_ORDER(name), FIELD_ORDER(flags))
KEY(limit, FIELD_ORDER(kind))
KEY(stand_in_range, FIELD_ORDER(first), FIELD_ORDER(length))
KEY(place_rule, TEXT_ORDER(path))

/* For a table that may have only one record. */
static int single_key(const struct policy *policy, const void *left, const void *right)
{
    (void)policy;
    (void)left;
    (void)right;
    return 0;
}

struct merger {
    struct resolver *resolver;
    size_t size;
    int (*key)(const struct policy *policy, const void *left, const void *right);
    void (*join)(struct resolver *resolver, void *kept, const void *other);
};

/* Every record starts with its origin. */
static origin_id origin_of(const void *record)
{
    return *(const origin_id *)record;
}

static void note_redundant(struct resolver *resolver, origin_id dropped, origin_id kept)
{
    FOR_EACH(rule, resolver->policy->places)
        if (rule->origin == dropped) /* its `at` still counts */
            return;
    *APPEND(resolver->arena, resolver->result->redundancies) = (struct redundancy){dropped, kept};
}

static void join_equals(struct resolver *resolver, void *kept, const void *other)
{
    note_redundant(resolver, origin_of(other), origin_of(kept));
}

static void join_hosts(struct resolver *resolver, void *kept, const void *other)
{
    if (((const struct host_rule *)other)->protocols != PROTOCOL_REQUESTS)
        join_equals(resolver, kept, other);
}

static void join_params(struct resolver *resolver, void *kept, const void *other)
{
    const struct policy *policy = resolver->policy;
    const struct param *a = kept;
    const struct param *b = other;
    if (FIRST_ORDER(TEXT_ORDER(under), TEXT_ORDER(fallback)) != 0)
        report_conflict(resolver, a->origin, b->origin, "one parameter is declared in two ways",
                        "declare it once: every file can use it");
}

static void join_images(struct resolver *resolver, void *kept, const void *other)
{
    const struct policy *policy = resolver->policy;
    const struct image_rule *a = kept;
    const struct image_rule *b = other;
    if (FIRST_ORDER(TEXT_ORDER(name), TEXT_ORDER(digest)) == 0)
        join_equals(resolver, kept, other);
    else
        report_conflict(resolver, a->origin, b->origin, "a sandbox has one image",
                        "keep one of the two rules");
}

static void join_workdirs(struct resolver *resolver, void *kept, const void *other)
{
    const struct policy *policy = resolver->policy;
    const struct workdir_rule *a = kept;
    const struct workdir_rule *b = other;
    if (TEXT_ORDER(path) == 0)
        join_equals(resolver, kept, other);
    else
        report_conflict(resolver, a->origin, b->origin, "a command starts in one directory",
                        "keep one of the two rules");
}

static void join_places(struct resolver *resolver, void *kept, const void *other)
{
    const struct policy *policy = resolver->policy;
    const struct place_rule *a = kept;
    const struct place_rule *b = other;
    if (TEXT_ORDER(place) != 0)
        report_conflict(resolver, a->origin, b->origin, "a path can appear only once",
                        "keep one of the two places");
}

/* A module only offers to pass a variable in, so the policy that uses it may set it instead. */
static bool gives_way(const struct resolver *resolver, const struct variable *variable)
{
    return variable->kind == VARIABLE_PASS &&
           origin_is_built_in(resolver->result, variable->origin);
}

static void join_variables(struct resolver *resolver, void *kept, const void *other)
{
    const struct policy *policy = resolver->policy;
    struct variable *a = kept;
    const struct variable *b = other;
    if (gives_way(resolver, b))
        return;
    if (gives_way(resolver, a))
        *a = *b;
    else if (FIRST_ORDER(FIELD_ORDER(kind), TEXT_ORDER(value)) == 0)
        join_equals(resolver, kept, other);
    else
        report_conflict(resolver, a->origin, b->origin, "one variable would have two values",
                        "keep one of the two rules");
}

/* The amount and the flags of a rule. Flags only ever weaken, and an amount of 0 is unstated. */
struct strictness {
    origin_id origin;
    uint32_t flags;
    uint64_t amount;
};

static struct strictness strictest(struct resolver *resolver, struct strictness a,
                                   struct strictness b)
{
    const int order = FIRST_ORDER(ORDER(a.amount - 1, b.amount - 1), ORDER(a.flags, b.flags));
    struct strictness winner = order <= 0 ? a : b;
    const struct strictness loser = order <= 0 ? b : a;
    if ((winner.flags & ~loser.flags) == 0)
        note_redundant(resolver, loser.origin, winner.origin);
    winner.flags &= loser.flags;
    return winner;
}

static void join_paths(struct resolver *resolver, void *kept, const void *other)
{
    struct path_rule *a = kept;
    const struct path_rule *b = other;
    if ((a->flags ^ b->flags) & RULE_FILE)
        report_conflict(resolver, a->origin, b->origin,
                        "one path cannot be both a file and a directory", "keep one of the two");
    const struct strictness joined =
        strictest(resolver, (struct strictness){a->origin, a->flags, a->size},
                  (struct strictness){b->origin, b->flags, b->size});
    *a = (struct path_rule){joined.origin, a->path, a->kind, joined.flags, joined.amount};
}

/* The limit that is reached first says what happens then. Of two equal ones, the gentler does. */
static void join_limits(struct resolver *resolver, void *kept, const void *other)
{
    const struct limit both[] = {*(struct limit *)kept, *(const struct limit *)other};
    const bool swaps =
        both[1].grace > both[0].grace || (RULE_KILL_LARGEST & both[1].flags & ~both[0].flags) != 0;
    const struct limit *a = &both[swaps];
    const struct limit *b = &both[!swaps];
    const struct strictness joined =
        strictest(resolver, (struct strictness){a->origin, a->flags & RULE_BEST_EFFORT, a->value},
                  (struct strictness){b->origin, b->flags & RULE_BEST_EFFORT, b->value});
    const struct limit *first = joined.origin == a->origin ? a : b;
    *(struct limit *)kept =
        (struct limit){joined.origin, a->kind, joined.amount,
                       joined.flags | (first->flags & RULE_KILL_LARGEST), first->grace};
}

static bool is_range(const struct resolver *resolver, origin_id listen)
{
    return strchr(origin_rule(resolver->policy, listen), '-') != NULL;
}

/* A range that shares a port with another rule still has its other ports. */
static void join_listens(struct resolver *resolver, void *kept, const void *other)
{
    struct listen_rule *a = kept;
    const struct listen_rule *b = other;
    if (!is_range(resolver, b->origin)) {
        join_equals(resolver, kept, other);
    } else if (!is_range(resolver, a->origin)) {
        note_redundant(resolver, a->origin, b->origin);
        *a = *b;
    }
}

/* An older enforcer would overlook these options, but refuses a setting that it does not know. */
static void mark_limit_options(struct resolver *resolver)
{
    FOR_EACH(limit, resolver->policy->limits) {
        if (limit->flags & RULE_KILL_LARGEST)
            setting_add(resolver, limit->origin, SETTING_KILL_LARGEST);
        if (limit->grace != 0)
            setting_add(resolver, limit->origin, SETTING_GRACE);
    }
}

/* The origin breaks ties, so that no result rests on how the C library sorts. */
static int compare_records(const void *a, const void *b, void *context)
{
    const struct merger *merger = context;
    return FIRST_ORDER(merger->key(merger->resolver->policy, a, b),
                       ORDER(origin_of(a), origin_of(b)));
}

static void merge_table(struct raw_table *table, struct merger merger)
{
    if (table->count == 0)
        return;
    char *const records = (char *)table->items;
    qsort_r(records, table->count, merger.size, compare_records, &merger);

    char *kept = records;
    for (size_t i = 1; i < table->count; i++) {
        const char *next = records + i * merger.size;
        if (merger.key(merger.resolver->policy, kept, next) == 0)
            merger.join(merger.resolver, kept, next);
        else
            memmove(kept += merger.size, next, merger.size);
    }
    table->count = (size_t)(kept - records) / merger.size + 1;
}

#define MERGE(table, type, join)                                                                   \
    merge_table((struct raw_table *)&resolver->policy->table,                                      \
                (struct merger){resolver, sizeof(struct type), type##_key, join})

/* On one path `write` beats `read`, and no other two kinds of tree can stand. */
static void merge_trees(struct resolver *resolver)
{
    struct policy *policy = resolver->policy;
    struct path_rule *rules = (struct path_rule *)policy->paths.items;
    size_t count = 0;
    for (size_t i = 0; i < policy->paths.count; i++) {
        struct path_rule next = rules[i];
        const struct path_rule *a = count > 0 ? &rules[count - 1] : NULL;
        const struct path_rule *b = &next;
        const bool meet = a != NULL && kind_is_tree(b->kind) && TEXT_ORDER(path) == 0;
        if (meet && b->kind == PATH_WRITE) {
            note_redundant(resolver, a->origin, b->origin);
            next.flags &= a->flags;
            count--;
        } else if (meet) {
            report_conflict(resolver, a->origin, b->origin, "one path cannot be both",
                            "keep one of the two, or name a path beneath it");
        }
        if (next.size == 0)
            next.size = kind_info(next.kind)->default_size;
        rules[count++] = next;
    }
    policy->paths.count = count;
}

void merge_params(struct resolver *resolver)
{
    MERGE(params, param, join_params);
}

void merge_rules(struct resolver *resolver)
{
    check_private_questions(resolver);
    MERGE(limits, limit, join_limits);
    mark_limit_options(resolver);
    MERGE(settings, setting, join_equals);
    MERGE(paths, path_rule, join_paths);
    MERGE(guards, guard, join_equals);
    MERGE(hosts, host_rule, join_hosts);
    MERGE(listens, listen_rule, join_listens);
    MERGE(requests, request_rule, join_equals);
    MERGE(secrets, secret_rule, join_equals);
    MERGE(variables, variable, join_variables);
    MERGE(syscalls, syscall_rule, join_equals);
    MERGE(stand_in_ranges, stand_in_range, join_equals);
    MERGE(places, place_rule, join_places);
    merge_table((struct raw_table *)&resolver->policy->images,
                (struct merger){resolver, sizeof(struct image_rule), single_key, join_images});
    merge_table((struct raw_table *)&resolver->policy->workdirs,
                (struct merger){resolver, sizeof(struct workdir_rule), single_key, join_workdirs});
    merge_trees(resolver);
}
