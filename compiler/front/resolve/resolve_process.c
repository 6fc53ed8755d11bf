/*
 * This file resolves the rules on the workload as a process: variables, system calls, limits and
 * settings.
 */
#include "compiler/front/resolve/resolve_steps.h"

#include <string.h>

#include "compiler/base/suggestion.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/path_syntax.h"
#include "compiler/front/values/quantity.h"

const struct problem *variable_check(struct arena *arena, const char *name)
{
    if (strcmp(name, "PATH") == 0)
        return problem_new(arena, "`path DIR, ...` adds directories to it",
                           "PATH comes from the policy's search path alone");
    return variable_name_check(arena, name);
}

static void add_variable(struct resolver *resolver, const struct item *item, const char *spelling,
                         struct variable variable)
{
    if (failed(resolver, item->word->span, variable_check(resolver->arena, item->word->text)))
        return;
    variable.name = text_add(resolver, item->word->text);
    variable.origin = origin_add_item(resolver, item, spelling);
    *APPEND(resolver->arena, resolver->policy->variables) = variable;
}

void resolve_env(struct resolver *resolver, const struct item *item)
{
    add_variable(resolver, item, item->word->text, (struct variable){.kind = VARIABLE_PASS});
}

/* As in a shell's assignment: at the start or after a colon, and as a whole component. */
static bool is_home(const char *text, const char *next)
{
    return *next == '~' && (next == text || next[-1] == ':') && strchr("/:", next[1]) != NULL;
}

static const struct problem *read_value(struct resolver *resolver, const char *text,
                                        struct buffer *value)
{
    for (const char *next = text; *next != '\0';) {
        const char *name = NULL;
        const size_t length = reference_length(resolver->arena, next, &name);
        if (length > 0) {
            const struct problem *problem = param_use(resolver, name);
            if (problem != NULL)
                return problem;
            buffer_add(value, arena_format(resolver->arena, "${%s}", name));
            next += length;
        } else if (has_prefix(next, "${") || has_prefix(next, "$(")) {
            return problem_new(resolver->arena, "write `$NAME` for a parameter, or `$$` for `$`",
                               "a value is not read by a shell");
        } else if (*next == '$') {
            buffer_add(value, "$$");
            next += next[1] == '$' ? 2 : 1;
        } else if (is_home(text, next)) {
            buffer_add(value, "${~}");
            next++;
        } else {
            buffer_add_bytes(value, next++, 1);
        }
    }
    return NULL;
}

void resolve_setenv(struct resolver *resolver, const struct item *item)
{
    const struct token *word = item->rule->value;
    struct buffer value = {.arena = resolver->arena};
    if (failed(resolver, word->span, read_value(resolver, word->text, &value)))
        return;
    const char *spelling = arena_format(resolver->arena, "%s %s", item->word->text,
                                        word_quoted(resolver->arena, word->text));
    add_variable(
        resolver, item, spelling,
        (struct variable){.value = text_add(resolver, buffer_text(&value)), .kind = VARIABLE_SET});
}

void resolve_syscall(struct resolver *resolver, const struct item *item)
{
    const char *name = NULL;
    if (failed(resolver, item->word->span,
               syscall_name_parse(resolver->arena, item->word->text, &name)))
        return;
    struct syscall_rule rule = {.name = text_add(resolver, name), .flags = item->variant};
    rule.origin = origin_add_item(resolver, item, name);
    *APPEND(resolver->arena, resolver->policy->syscalls) = rule;
}

static const struct problem *read_limit_kind(struct arena *arena, const char *text, uint32_t *kind)
{
    struct suggestion suggestion = {.typed = text};
    struct buffer known = {.arena = arena};
    for (*kind = 0; *kind < LIMIT_KINDS; ++*kind) {
        if (strcasecmp(text, limit_formats[*kind].name) == 0)
            return NULL;
        suggestion_offer(&suggestion, limit_formats[*kind].name);
        buffer_add(&known, *kind == 0 ? "there are " : ", ");
        buffer_add(&known, limit_formats[*kind].name);
    }
    return problem_new(arena, suggestion_hint(arena, &suggestion, buffer_text(&known)),
                       "unknown limit `%s`", text);
}

static const struct problem *read_limit_value(struct arena *arena, const char *text,
                                              struct limit *limit)
{
    const struct limit_format *format = &limit_formats[limit->kind];
    const struct problem *problem = quantity_parse(arena, format->quantity, text, &limit->value);
    if (problem != NULL || (limit->value >= format->least && limit->value <= format->most))
        return problem;
    return problem_new(arena, NULL, "`limit %s` must be from %s to %s", format->name,
                       quantity_format(arena, format->quantity, format->least),
                       quantity_format(arena, format->quantity, format->most));
}

static const struct problem *check_limit_options(struct arena *arena, const struct limit *limit,
                                                 uint64_t grace)
{
    static const uint64_t longest_grace = 24ULL * 60 * 60 * 1000;
    if ((limit->flags & RULE_KILL_LARGEST) && limit->kind != LIMIT_MEMORY)
        return problem_new(arena, "remove it", "only `limit memory` takes `kill-largest`");
    if (grace != 0 && limit->kind != LIMIT_TIME)
        return problem_new(arena, "remove it", "only `limit time` takes `grace`");
    if (grace >= limit->value)
        return problem_new(arena, "the grace is the last part of the time, and is not added to it",
                           "the grace must be shorter than the limit");
    return grace > longest_grace ? problem_new(arena, NULL, "a grace is at most 1d") : NULL;
}

void resolve_limit(struct resolver *resolver, const struct item *item)
{
    struct arena *arena = resolver->arena;
    const struct amount *amount = &item->rule->limit;
    struct limit limit = {.flags = item->options->flags};
    if (failed(resolver, item->word->span, read_limit_kind(arena, item->word->text, &limit.kind)) ||
        failed(resolver, amount->span, read_limit_value(arena, amount->text, &limit)) ||
        failed(resolver, item->rule->span,
               check_limit_options(arena, &limit, item->options->grace)))
        return;
    limit.grace = (uint32_t)item->options->grace;
    const struct limit_format *format = &limit_formats[limit.kind];
    limit.origin =
        origin_add_item(resolver, item,
                        arena_format(arena, "%s %s", format->name,
                                     quantity_format(arena, format->quantity, limit.value)));
    *APPEND(arena, resolver->policy->limits) = limit;
}

void setting_add(struct resolver *resolver, origin_id origin, enum setting_kind kind)
{
    *APPEND(resolver->arena, resolver->policy->settings) = (struct setting){origin, kind};
}

void resolve_setting(struct resolver *resolver, const struct item *item)
{
    static const struct {
        enum syntax_kind syntax;
        enum setting_kind kind;
        const char *word;
    } settings[] = {
        {SYNTAX_NETWORK, SETTING_NETWORK_DIRECT, "direct"},
        {SYNTAX_REQUIRE, SETTING_REQUIRE_EBPF, "ebpf"},
        {SYNTAX_REQUIRE, SETTING_REQUIRE_SOCKET_RULES, "socket-rules"},
        {SYNTAX_ISOLATION, SETTING_IN_PLACE, "in-place"},
        {SYNTAX_ISOLATION, SETTING_GVISOR, "gvisor"},
        {SYNTAX_ISOLATION, SETTING_VM, "vm"},
    };
    struct buffer known = {.arena = resolver->arena};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (settings[i].syntax != item->rule->kind)
            continue;
        if (strcasecmp(item->word->text, settings[i].word) == 0) {
            const origin_id origin = origin_add_item(resolver, item, settings[i].word);
            setting_add(resolver, origin, settings[i].kind);
            if (item->options->given[OPTION_SHARED_NETWORK] == NULL)
                return;
            if (settings[i].kind == SETTING_IN_PLACE)
                setting_add(resolver, origin, SETTING_SHARED_NETWORK);
            else
                ERROR_AT(resolver->diagnostics, item->word->span, "remove `shared-network`",
                         "only `isolation in-place` can share the network");
            return;
        }
        buffer_add(&known, known.bytes.count == 0 ? "it takes " : " or ");
        buffer_add(&known, arena_format(resolver->arena, "`%s`", settings[i].word));
    }
    if (item->rule->kind == SYNTAX_NETWORK)
        buffer_add(&known, " or `stand-ins RANGE`");
    ERROR_AT(resolver->diagnostics, item->word->span, buffer_text(&known),
             "`%s` does not take `%s`", item->keyword, item->word->text);
}
