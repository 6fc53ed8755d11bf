/* This file resolves the rules on paths and commands, the search path, and guards. */
#include "compiler/front/resolve/resolve_steps.h"

#include <string.h>

#include "compiler/front/values/identifier.h"
#include "compiler/front/values/path_syntax.h"
#include "compiler/front/values/quantity.h"
#include "enforcer/lib/base/system.h"

static const unsigned extra_features[MOUNT_KINDS] = {
    [PATH_PROTECT] = MAY_HAVE_DOUBLE_STAR,
    [PATH_HIDE] = MAY_HAVE_DOUBLE_STAR,
    [PATH_RUN] = MAY_BE_NAME,
    [PATH_DENY_RUN] = MAY_BE_NAME,
};

static const struct problem *check_reserved(struct arena *arena, const char *path)
{
    static const char *const reserved[] = {"/proc", "/dev/pts"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (path_within(path, reserved[i]))
            return problem_new(arena, "remove the rule", "no rule applies to %s: %s", reserved[i],
                               "every sandbox has one of its own");
    return NULL;
}

const char *rule_path_read(struct resolver *resolver, const struct token *word, unsigned features)
{
    const char *path = NULL;
    features |= MAY_HAVE_PARAM | (word->kind == TOKEN_QUOTED ? MAY_HAVE_SHELL : 0);
    if (failed(resolver, word->span, path_parse(resolver->arena, word->text, features, &path)) ||
        failed(resolver, word->span, param_use_in_path(resolver, path)) ||
        failed(resolver, word->span, check_reserved(resolver->arena, path)))
        return NULL;
    return path;
}

static bool refuse_any(struct resolver *resolver, const struct item *item)
{
    if (!token_is(item->word, "any"))
        return false;
    ERROR_AT(resolver->diagnostics, item->word->span,
             "name the commands; one that is called `any` goes in double quotes",
             "`%s` does not take `any`", item->keyword);
    return true;
}

void resolve_path(struct resolver *resolver, const struct item *item)
{
    if (item->variant == PATH_RUN && token_is(item->word, "any")) {
        const bool asks = item->options->flags & RULE_ASK;
        setting_add(resolver, origin_add(resolver, item, asks ? "run any ask" : "run any"),
                    asks ? SETTING_RUN_ANY_ASKS : SETTING_RUN_ANY);
        return;
    }
    if (item->variant == PATH_DENY_RUN && refuse_any(resolver, item))
        return;
    const bool has_place = item->options->place != NULL;
    const unsigned star = item->variant == PATH_CHECKOUT || has_place ? 0 : MAY_HAVE_STAR;
    const char *path = rule_path_read(resolver, item->word, star | extra_features[item->variant]);
    if (path == NULL)
        return;

    struct path_rule rule = {
        .path = text_add(resolver, path),
        .kind = item->variant,
        .flags = item->options->flags,
        .size = item->options->size,
    };
    if (rule.kind == PATH_KEEP && !keep_complete(resolver, item, &rule))
        return;
    rule.origin = origin_add_item(resolver, item, word_spelling(resolver->arena, path));
    *APPEND(resolver->arena, resolver->policy->paths) = rule;
    if (has_place)
        place_add(resolver, item, &rule);
}

void resolve_search(struct resolver *resolver, const struct item *item)
{
    const char *path = rule_path_read(resolver, item->word, 0);
    if (path == NULL)
        return;
    if (strchr(path, ':') != NULL) {
        ERROR_AT(resolver->diagnostics, item->word->span, "put commas between directories",
                 "a directory on the search path cannot have `:` in its name");
        return;
    }

    const origin_id origin = origin_add_item(resolver, item, word_spelling(resolver->arena, path));
    const size_t count = resolver->searches.count;
    struct search_list *list = count > 0 && resolver->searches.items[count - 1].rule == item->rule
                                   ? (struct search_list *)&resolver->searches.items[count - 1]
                                   : APPEND(resolver->arena, resolver->searches);
    list->rule = item->rule;
    *APPEND(resolver->arena, list->directories) =
        (struct search_dir){origin, text_add(resolver, path)};
}

static const struct problem *check_guard_word(struct arena *arena, const char *word)
{
    const char *star = strchr(word, '*');
    if (*word == '\0')
        return problem_new(arena, NULL, "a guard's word cannot be empty");
    if (star != NULL && star[1] != '\0')
        return problem_new(arena, NULL, "`*` may only end a guard's word");
    return NULL;
}

static text_id read_phrases(struct resolver *resolver, const struct guard_syntax *syntax,
                            struct buffer *spelling)
{
    struct buffer list = {.arena = resolver->arena};
    FOR_EACH(phrase, syntax->phrases) {
        if (phrase != syntax->phrases.items) {
            buffer_add(&list, "\n");
            buffer_add(spelling, ",");
        }
        FOR_EACH(word, phrase->list) {
            failed(resolver, (*word)->span, check_guard_word(resolver->arena, (*word)->text));
            buffer_add(&list, (*word)->text);
            buffer_add(&list, "\n");
            buffer_add(spelling, " ");
            buffer_add(spelling, word_spelling(resolver->arena, (*word)->text));
        }
    }
    return text_add(resolver, buffer_text(&list));
}

static const struct problem *read_allowance(struct arena *arena, const char *text,
                                            struct guard *guard, struct buffer *spelling)
{
    uint64_t total = 0;
    const struct problem *problem = guard->kind == GUARD_RATE
                                        ? rate_parse(arena, text, &guard->count, &guard->period)
                                        : quantity_parse(arena, QUANTITY_COUNT, text, &total);
    if (problem != NULL)
        return problem;
    if (guard->kind == GUARD_TOTAL)
        guard->count = (uint32_t)total;
    buffer_add(spelling, " ");
    buffer_add(spelling, guard->kind == GUARD_RATE ? rate_format(arena, guard->count, guard->period)
                                                   : quantity_format(arena, QUANTITY_COUNT, total));
    return NULL;
}

void resolve_guard(struct resolver *resolver, const struct item *item)
{
    static const char *const names[GUARD_KINDS] = {
        [GUARD_DENY] = " deny", [GUARD_ONLY] = " only",   [GUARD_ASK] = " ask",
        [GUARD_RATE] = " rate", [GUARD_TOTAL] = " total",
    };
    const struct guard_syntax *syntax = &item->rule->guard;
    const char *command =
        refuse_any(resolver, item) ? NULL : rule_path_read(resolver, item->word, MAY_BE_NAME);
    if (command == NULL)
        return;

    struct buffer spelling = {.arena = resolver->arena};
    buffer_add(&spelling, word_spelling(resolver->arena, command));
    buffer_add(&spelling, names[syntax->kind]);
    struct guard guard = {.command = text_add(resolver, command), .kind = syntax->kind};
    guard.words = read_phrases(resolver, syntax, &spelling);
    if (syntax->amount.text != NULL &&
        failed(resolver, syntax->amount.span,
               read_allowance(resolver->arena, syntax->amount.text, &guard, &spelling)))
        return;
    guard.origin = origin_add_item(resolver, item, buffer_text(&spelling));
    *APPEND(resolver->arena, resolver->policy->guards) = guard;
}
