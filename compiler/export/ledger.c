#include "compiler/export/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/order.h"
#include "compiler/values/quantity.h"
#include "enforcer/lib/bundle/bundle.h"

static const char *const kinds[] = {
    "all",          "image",   "loader",       "node",    "param",  "read",
    "write",        "draft",   "scratch",      "protect", "hide",   "device",
    "socket",       "run",     "deny-run",     "load",    "path",   "guard",
    "connect",      "listen",  "deny-connect", "request", "secret", "network",
    "deny-syscall", "syscall", "isolation",    "require", "env",    "setenv",
};

const char *loss_kind_at(size_t index)
{
    if (index < COUNT_OF(kinds))
        return kinds[index];
    index -= COUNT_OF(kinds);
    return index < LIMIT_KINDS ? limit_formats[index].name : NULL;
}

struct ledger ledger_open(struct arena *arena, const struct policy *policy)
{
    return (struct ledger){.arena = arena,
                           .policy = policy,
                           .judged = arena_alloc(arena, policy->origins.count, sizeof(bool))};
}

void ledger_keep(struct ledger *ledger, origin_id origin)
{
    ledger->judged[origin] = true;
}

/* A rule's first word; but `deny run` is `deny-run`, and `limit time` is `time`. */
static const char *kind_of(const struct ledger *ledger, origin_id origin)
{
    const char *rule = policy_text(ledger->policy, ledger->policy->origins.items[origin].rule);
    const bool denies = has_prefix(rule, "deny ");
    if (denies || has_prefix(rule, "limit "))
        rule = strchr(rule, ' ') + 1;
    return arena_format(ledger->arena, "%s%.*s", denies ? "deny-" : "", (int)strcspn(rule, " "),
                        rule);
}

void ledger_lose(struct ledger *ledger, origin_id origin, enum loss_effect effect, const char *why)
{
    /* The only paths with no rule of their own are the policy's files, which a launch protects. */
    const char *kind = origin == ORIGIN_BASELINE ? "protect" : kind_of(ledger, origin);
    ledger->judged[origin] = true;
    *APPEND(ledger->arena, ledger->losses) = (struct loss){origin, kind, effect, why};
}

void ledger_widen_baseline(struct ledger *ledger, const char *kind, const char *why)
{
    *APPEND(ledger->arena, ledger->losses) = (struct loss){ORIGIN_BASELINE, kind, LOSS_WIDER, why};
}

void ledger_note(struct ledger *ledger, const char *note)
{
    *APPEND(ledger->arena, ledger->notes) = note;
}

static int compare_causes(const struct loss *a, const struct loss *b)
{
    return FIRST_ORDER(ORDER(a->effect, b->effect), strcmp(a->kind, b->kind),
                       strcmp(a->why, b->why));
}

static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left;
    const struct loss *b = right;
    return FIRST_ORDER(compare_causes(a, b), ORDER(a->origin, b->origin));
}

static bool holds_rules(const struct section_format *format)
{
    const size_t member = format->table - offsetof(struct bundle, policy);
    return member < sizeof(struct policy) && member != offsetof(struct policy, origins) &&
           format->origins > 0;
}

static void lose_unjudged(struct ledger *ledger, const struct section_format *format)
{
    const char *member =
        (const char *)ledger->policy + format->table - offsetof(struct bundle, policy);
    const struct raw_table *table = (const struct raw_table *)member;
    for (size_t i = 0; i < table->count; i++) {
        origin_id origin;
        memcpy(&origin, (const char *)table->items + i * format->record_size, sizeof(origin));
        if (origin != ORIGIN_BASELINE && !ledger->judged[origin])
            ledger_lose(ledger, origin, LOSS_WIDER, "the target has nothing like it");
    }
}

void ledger_close(struct ledger *ledger)
{
    for (size_t i = 0; i < bundle_section_count; i++)
        if (holds_rules(&bundle_sections[i]))
            lose_unjudged(ledger, &bundle_sections[i]);
    if (ledger->losses.count > 0)
        qsort((void *)ledger->losses.items, ledger->losses.count, sizeof(struct loss),
              compare_losses);
}

void ledger_print(const struct ledger *ledger, FILE *out)
{
    const struct loss *previous = NULL;
    FOR_EACH(loss, ledger->losses) {
        const bool same_cause = previous != NULL && compare_causes(previous, loss) == 0;
        if (!same_cause)
            (void)fprintf(out, "%s [%s]: %s\n", loss->effect == LOSS_WIDER ? "wider" : "narrower",
                          loss->kind, shown(ledger->arena, loss->why));
        char rule[8192];
        if (loss->origin != ORIGIN_BASELINE && !(same_cause && previous->origin == loss->origin))
            (void)fprintf(out, "    %s\n",
                          shown(ledger->arena,
                                policy_cite(ledger->policy, loss->origin, rule, sizeof(rule))));
        previous = loss;
    }
    FOR_EACH(note, ledger->notes)
        (void)fprintf(out, "note: %s\n", shown(ledger->arena, *note));
}

static bool lists(text_list list, const char *word)
{
    FOR_EACH(item, list)
        if (strcmp(*item, word) == 0)
            return true;
    return false;
}

const char *ledger_unaccepted(const struct ledger *ledger, text_list accepted)
{
    struct buffer text = {.arena = ledger->arena};
    text_list named = {0};
    FOR_EACH(loss, ledger->losses) {
        if (lists(accepted, "all") || lists(accepted, loss->kind) || lists(named, loss->kind))
            continue;
        buffer_add(&text, named.count == 0 ? "" : ",");
        buffer_add(&text, loss->kind);
        *APPEND(ledger->arena, named) = loss->kind;
    }
    return buffer_text(&text);
}
