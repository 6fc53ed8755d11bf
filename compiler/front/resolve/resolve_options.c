/* This file checks and reads the options that follow a rule's list. */
#include "compiler/front/resolve/resolve_steps.h"

#include "compiler/front/values/identifier.h"
#include "compiler/front/values/quantity.h"

static const struct {
    const char *name;
    uint32_t flag;
    uint32_t protocol;
} formats[OPTION_KINDS] = {
    [OPTION_AT] = {"at", 0, 0},
    [OPTION_OPTIONAL] = {"optional", RULE_OPTIONAL, 0},
    [OPTION_KILL_LARGEST] = {"kill-largest", RULE_KILL_LARGEST, 0},
    [OPTION_GRACE] = {"grace", 0, 0},
    [OPTION_BEST_EFFORT] = {"best-effort", RULE_BEST_EFFORT, 0},
    [OPTION_FILE] = {"file", RULE_FILE, 0},
    [OPTION_DIRECTORY] = {"directory", 0, 0},
    [OPTION_SIZE] = {"size", 0, 0},
    [OPTION_TCP] = {"tcp", 0, PROTOCOL_TCP},
    [OPTION_TLS] = {"tls", 0, PROTOCOL_TLS},
    [OPTION_HTTP] = {"http", 0, PROTOCOL_HTTP},
    [OPTION_UDP] = {"udp", 0, PROTOCOL_UDP},
    [OPTION_ECH] = {"ech", RULE_ECH, 0},
    [OPTION_PRIVATE] = {"private", RULE_PRIVATE, 0},
    [OPTION_UPLOAD] = {"upload", 0, 0},
    [OPTION_RATE] = {"rate", 0, 0},
    [OPTION_TOTAL] = {"total", 0, 0},
    [OPTION_SHARED_NETWORK] = {"shared-network", 0, 0},
    [OPTION_ASK] = {"ask", RULE_ASK, 0},
};

static const char *list_allowed(struct arena *arena, unsigned allowed)
{
    struct buffer hint = {.arena = arena};
    for (size_t kind = 0; kind < OPTION_KINDS; kind++)
        if (allowed & 1U << kind) {
            buffer_add(&hint, hint.bytes.count == 0 ? "it takes: " : ", ");
            buffer_add(&hint, formats[kind].name);
        }
    return allowed == 0 ? "remove it: this rule takes no options" : buffer_text(&hint);
}

static const struct problem *check_option(struct arena *arena, const struct rule_option *option,
                                          const struct option_values *values)
{
    if (values->given[option->kind] != NULL)
        return problem_new(arena, "keep one", "`%s` is given twice", formats[option->kind].name);
    if (values->protocol != 0 && formats[option->kind].protocol != 0)
        return problem_new(arena, "write a rule for each", "a rule names one protocol");
    return NULL;
}

static const struct problem *read_amount(struct arena *arena, const struct rule_option *option,
                                         struct option_values *values)
{
    const char *text = option->amount.text;
    switch (option->kind) {
    case OPTION_AT:
        return place_parse(arena, option->place, &values->place);
    case OPTION_SIZE:
        return quantity_parse(arena, QUANTITY_BYTES, text, &values->size);
    case OPTION_GRACE:
        return quantity_parse(arena, limit_formats[LIMIT_TIME].quantity, text, &values->grace);
    case OPTION_UPLOAD:
        return quantity_parse(arena, QUANTITY_BYTES, text, &values->budget.upload);
    case OPTION_TOTAL:
        return quantity_parse(arena, QUANTITY_COUNT, text, &values->budget.total);
    case OPTION_RATE:
        return rate_parse(arena, text, &values->budget.rate, &values->budget.period);
    default:
        return NULL;
    }
}

static const char *format_amount(struct arena *arena, enum option_kind kind,
                                 const struct option_values *values)
{
    switch (kind) {
    case OPTION_AT:
        return word_spelling(arena, values->place);
    case OPTION_SIZE:
        return quantity_format(arena, QUANTITY_BYTES, values->size);
    case OPTION_GRACE:
        return quantity_format(arena, limit_formats[LIMIT_TIME].quantity, values->grace);
    case OPTION_UPLOAD:
        return quantity_format(arena, QUANTITY_BYTES, values->budget.upload);
    case OPTION_TOTAL:
        return quantity_format(arena, QUANTITY_COUNT, values->budget.total);
    case OPTION_RATE:
        return rate_format(arena, values->budget.rate, values->budget.period);
    default:
        return "";
    }
}

static const char *format_options(struct arena *arena, const struct option_values *values)
{
    const char *spelling = "";
    for (enum option_kind kind = 0; kind < OPTION_KINDS; kind++) {
        if (values->given[kind] == NULL)
            continue;
        const char *amount = format_amount(arena, kind, values);
        spelling = arena_format(arena, "%s %s%s%s", spelling, formats[kind].name,
                                *amount != '\0' ? " " : "", amount);
    }
    return spelling;
}

/* An option in error is left out, so that the rule's items are still checked. */
void options_read(struct resolver *resolver, const struct rule *rule, const char *keyword,
                  unsigned allowed, struct option_values *values)
{
    struct arena *arena = resolver->arena;
    *values = (struct option_values){0};
    FOR_EACH(option, rule->options.list) {
        if (!(allowed & 1U << option->kind)) {
            ERROR_AT(resolver->diagnostics, option->keyword->span, list_allowed(arena, allowed),
                     "`%s` does not take `%s`", keyword, formats[option->kind].name);
            continue;
        }
        if (failed(resolver, option->keyword->span, check_option(arena, option, values)) ||
            failed(resolver, option->place != NULL ? option->place->span : option->amount.span,
                   read_amount(arena, option, values)))
            continue;
        values->given[option->kind] = option->keyword;
        values->flags |= formats[option->kind].flag;
        values->protocol |= formats[option->kind].protocol;
    }
    values->spelling = format_options(arena, values);
}
