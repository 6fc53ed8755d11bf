/*
 * This file drives resolution. It takes the parameters first, since they are global, then every
 * other rule, and last merges the rules and checks them against each other.
 */
#include "compiler/front/resolve/resolve_steps.h"

#include <strings.h>

#include "compiler/front/values/identifier.h"
#include "enforcer/lib/match/path_kinds.h"

enum {
    PROTOCOL_OPTIONS = OPTION(TCP) | OPTION(TLS) | OPTION(HTTP) | OPTION(UDP),
    COUNT_OPTIONS = OPTION(RATE) | OPTION(TOTAL),
    CONNECT_OPTIONS = PROTOCOL_OPTIONS | OPTION(ECH) | OPTION(PRIVATE) | OPTION(UPLOAD) |
                      COUNT_OPTIONS | OPTION(ASK),
};

/* An `expect` rule is a test that stays beside the policy. It never enters a bundle. */
static void resolve_expect(struct resolver *resolver, const struct item *item)
{
    const struct rule *rule = item->rule;
    const struct words operands = rule->expect.request;
    const char **words = arena_alloc(resolver->arena, operands.list.count + 1, sizeof(*words));
    struct buffer text = {.arena = resolver->arena};
    words[0] = item->word->text;
    buffer_add(&text, lower_case(resolver->arena, words[0]));
    for (size_t i = 0; i < operands.list.count; i++) {
        const struct token *word = operands.list.items[i];
        words[i + 1] = word->text;
        buffer_add(&text, " ");
        buffer_add(&text, word->kind == TOKEN_QUOTED ? word_spelling(resolver->arena, word->text)
                                                     : word->text);
    }

    struct expectation expectation = {
        .verdict = rule->expect.verdict,
        .span = rule->span,
        .text = buffer_text(&text),
        .reason = rule->reason != NULL ? rule->reason->text : "",
    };
    size_t culprit = 0;
    const struct problem *problem = request_parse(resolver->arena, words, operands.list.count + 1,
                                                  &expectation.request, &culprit);
    if (failed(resolver, (culprit == 0 ? item->word : operands.list.items[culprit - 1])->span,
               problem) ||
        failed(resolver, operands.list.items[0]->span,
               param_use_in_path(resolver, expectation.request.subject)))
        return;
    *APPEND(resolver->arena, resolver->result->expectations) = expectation;
}

static bool names_checkout(const struct token *module)
{
    return strcasecmp(module->text, "std/checkout") == 0;
}

/* The loader has read the file already. Only the option is left to check. */
static void resolve_use(struct resolver *resolver, const struct item *item)
{
    if ((item->options->flags & RULE_BEST_EFFORT) && !names_checkout(item->word))
        ERROR_AT(resolver->diagnostics, item->word->span,
                 "write `use std/checkout best-effort` as a rule of its own",
                 "only std/checkout takes `best-effort`");
}

/* As for any rule that is written twice, the stricter one counts. */
static bool checkout_may_fall_back(struct units units)
{
    FOR_EACH(unit, units.list)
        FOR_EACH(rule, unit->tree->rules)
            FOR_EACH(word, rule->items.list)
                if (rule->kind == SYNTAX_USE && rule->options.list.count == 0 &&
                    names_checkout(*word))
                    return false;
    return true;
}

static const struct form {
    const char *keyword;
    void (*resolve)(struct resolver *resolver, const struct item *item);
    unsigned options;
    uint32_t variant;
} forms[SYNTAX_KINDS] = {
    [SYNTAX_AMBIT] = {"ambit", NULL, 0, 0},
    [SYNTAX_USE] = {"use", resolve_use, OPTION(BEST_EFFORT), 0},
    [SYNTAX_PARAM] = {"param", resolve_param, 0, 0},
    [SYNTAX_PATH_RULE] = {NULL, resolve_path, 0, 0}, /* see `form_of` */
    [SYNTAX_PATH] = {"path", resolve_search, 0, 0},
    [SYNTAX_GUARD] = {"guard", resolve_guard, 0, 0},
    [SYNTAX_CONNECT] = {"connect", resolve_connect, CONNECT_OPTIONS, 0},
    [SYNTAX_DENY_CONNECT] = {"deny connect", resolve_connect, OPTION(TCP) | OPTION(UDP), RULE_DENY},
    [SYNTAX_REQUEST] = {"request", resolve_request,
                        OPTION(UPLOAD) | COUNT_OPTIONS | OPTION(PRIVATE) | OPTION(ASK), 0},
    [SYNTAX_SECRET] = {"secret", resolve_secret, 0, 0},
    [SYNTAX_LISTEN] = {"listen", resolve_listen, 0, 0},
    [SYNTAX_NETWORK] = {"network", resolve_network, 0, 0},
    [SYNTAX_ENV] = {"env", resolve_env, 0, 0},
    [SYNTAX_SETENV] = {"setenv", resolve_setenv, 0, 0},
    [SYNTAX_SYSCALL] = {"syscall", resolve_syscall, 0, 0},
    [SYNTAX_DENY_SYSCALL] = {"deny syscall", resolve_syscall, 0, RULE_DENY},
    [SYNTAX_LIMIT] = {"limit", resolve_limit,
                      OPTION(KILL_LARGEST) | OPTION(GRACE) | OPTION(BEST_EFFORT), 0},
    [SYNTAX_REQUIRE] = {"require", resolve_setting, 0, 0},
    [SYNTAX_ISOLATION] = {"isolation", resolve_setting, OPTION(SHARED_NETWORK), 0},
    [SYNTAX_IMAGE] = {"image", resolve_image, 0, 0},
    [SYNTAX_WORKDIR] = {"workdir", resolve_workdir, 0, 0},
    [SYNTAX_EXPECT] = {"expect", resolve_expect, 0, 0},
};

bool failed(struct resolver *resolver, struct span span, const struct problem *problem)
{
    if (problem != NULL)
        diagnostics_add(resolver->diagnostics, span, problem, NULL);
    return problem != NULL;
}

origin_id origin_add_item(struct resolver *resolver, const struct item *item, const char *operand)
{
    return origin_add(
        resolver, item,
        arena_format(resolver->arena, "%s %s%s", item->keyword, operand, item->options->spelling));
}

static struct form form_of(const struct rule *rule)
{
    struct form form = forms[rule->kind];
    if (rule->kind == SYNTAX_PATH_RULE) {
        const struct path_kind_info *kind = kind_info(rule->path_kind);
        form.keyword = kind->name;
        form.variant = rule->path_kind;
        form.options =
            (kind->role == ROLE_TREE && kind->backing != BACKING_SCRATCH ? OPTION(AT) : 0) |
            (kind->flags & RULE_OPTIONAL ? OPTION(OPTIONAL) : 0) |
            (kind->flags & RULE_BEST_EFFORT ? OPTION(BEST_EFFORT) : 0) |
            (kind->flags & RULE_ASK ? OPTION(ASK) : 0) |
            (kind->flags & RULE_FILE ? OPTION(FILE) | OPTION(DIRECTORY) | OPTION(SIZE) : 0) |
            (kind->default_size != 0 ? OPTION(SIZE) : 0);
    }
    return form;
}

/* A rule that parses, but that a table leaves out, must not be dropped in silence. */
static bool is_known(const struct rule *rule)
{
    if (rule->kind == SYNTAX_PATH_RULE)
        return kind_info(rule->path_kind)->role != ROLE_UNKNOWN;
    return forms[rule->kind].keyword != NULL;
}

static void resolve_rule(struct resolver *resolver, const struct rule *rule)
{
    if (!is_known(rule)) {
        ERROR_AT(resolver->diagnostics, rule->span, NULL, "this release cannot enforce this rule");
        return;
    }
    const struct form form = form_of(rule);
    struct option_values options;
    struct item item = {rule, NULL, form.keyword, form.variant, &options};
    options_read(resolver, rule, item.keyword, form.options, &options);
    if (form.variant == PATH_CHECKOUT && rule->span.source->built_in &&
        resolver->checkout_may_fall_back) {
        options.flags |= RULE_BEST_EFFORT;
        options.spelling = " best-effort";
    }
    if (form.resolve == NULL)
        return;
    FOR_EACH(word, rule->items.list) {
        item.word = *word;
        form.resolve(resolver, &item);
    }
}

static void resolve_rules(struct resolver *resolver, struct units units, bool params)
{
    FOR_EACH(unit, units.list)
        FOR_EACH(rule, unit->tree->rules)
            if ((rule->kind == SYNTAX_PARAM) == params)
                resolve_rule(resolver, rule);
}

static void add_unit_origins(struct resolver *resolver, struct units units)
{
    resolver->units = arena_alloc(resolver->arena, units.list.count, sizeof(*resolver->units));
    FOR_EACH(unit, units.list) {
        const struct source *source = unit->tree->source;
        resolver->units[source->order].file = text_add(resolver, source->name);
        if (unit->use == NULL)
            continue;
        const char *operand =
            source->built_in ? source->name : word_quoted(resolver->arena, unit->item->text);
        resolver->units[source->order].used_by =
            origin_add(resolver, &(struct item){.rule = unit->use, .word = unit->item},
                       arena_format(resolver->arena, "use %s", operand));
    }
}

static void add_baseline_origin(struct resolver *resolver, const struct tree *top)
{
    struct resolution *result = resolver->result;
    if (top->rules.count > 0 && top->rules.items[0].kind == SYNTAX_AMBIT)
        result->header = &top->rules.items[0];
    const struct span span =
        result->header != NULL ? result->header->span : (struct span){.source = top->source};
    *APPEND(resolver->arena, result->sources) = (struct origin_source){.span = span};
    *APPEND(resolver->arena, result->policy.origins) = (struct origin){0};
}

static void add_default_search(struct resolver *resolver)
{
    static const char *const directories[] = {"/usr/local/bin", "/usr/bin", "/bin"};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        *APPEND(resolver->arena, resolver->policy->search) =
            (struct search_dir){ORIGIN_BASELINE, text_add(resolver, directories[i])};
}

struct resolution *resolve(struct units units, struct diagnostics *diagnostics)
{
    struct resolution *result = arena_alloc(diagnostics->arena, 1, sizeof(*result));
    result->diagnostics = diagnostics;
    struct resolver resolver = {
        .arena = diagnostics->arena,
        .diagnostics = diagnostics,
        .result = result,
        .policy = &result->policy,
        .incomplete = units.incomplete,
        .checkout_may_fall_back = checkout_may_fall_back(units),
    };
    add_baseline_origin(&resolver, units.list.items[0].tree);
    add_unit_origins(&resolver, units);
    resolve_rules(&resolver, units, true);
    merge_params(&resolver);
    resolve_rules(&resolver, units, false);
    merge_search(&resolver);
    add_default_search(&resolver);
    keep_settle(&resolver);
    merge_rules(&resolver);
    settle_questions(&resolver);
    check_conflicts(&resolver);
    return result;
}
