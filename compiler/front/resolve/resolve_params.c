/* This file resolves `param` rules, and the references to parameters in other rules. */
#include "compiler/front/resolve/resolve_steps.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/suggestion.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/path_syntax.h"
#include "enforcer/services/plan/roots.h"

static const char *read_bound(struct resolver *resolver, const struct token *word)
{
    const char *path = NULL;
    const unsigned features = word->kind == TOKEN_QUOTED ? MAY_HAVE_SHELL : 0;
    return failed(resolver, word->span, path_parse(resolver->arena, word->text, features, &path))
               ? NULL
               : path;
}

static text_id read_under(struct resolver *resolver, struct words words, struct buffer *spelling)
{
    const char **paths = arena_alloc(resolver->arena, words.list.count, sizeof(*paths));
    size_t count = 0;
    FOR_EACH(word, words.list)
        if ((paths[count] = read_bound(resolver, *word)) != NULL)
            count++;
    qsort(paths, count, sizeof(*paths), compare_texts_at);

    struct buffer list = {.arena = resolver->arena};
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && strcmp(paths[i - 1], paths[i]) == 0)
            continue;
        buffer_add(&list, paths[i]);
        buffer_add(&list, "\n");
        buffer_add(spelling, i == 0 ? " under " : ", ");
        buffer_add(spelling, word_spelling(resolver->arena, paths[i]));
    }
    return text_add(resolver, buffer_text(&list));
}

static text_id read_fallback(struct resolver *resolver, const struct token *word,
                             struct buffer *spelling)
{
    if (word == NULL)
        return 0;
    if (has_prefix(word->text, "env:")) {
        const char *name = word->text + strlen("env:");
        if (failed(resolver, word->span, variable_name_check(resolver->arena, name)))
            return 0;
        buffer_add(spelling, arena_format(resolver->arena, " default env:%s", name));
        return text_add(resolver, arena_format(resolver->arena, FROM_VARIABLE "%s", name));
    }
    const char *fallback = token_is(word, "cwd") ? "cwd" : read_bound(resolver, word);
    if (fallback == NULL)
        return 0;
    buffer_add(spelling, " default ");
    buffer_add(spelling, word_spelling(resolver->arena, fallback));
    return text_add(resolver, fallback);
}

void resolve_param(struct resolver *resolver, const struct item *item)
{
    const char *name = item->word->text;
    if (failed(resolver, item->word->span, variable_name_check(resolver->arena, name))) {
        resolver->incomplete = true;
        return;
    }
    struct buffer spelling = {.arena = resolver->arena};
    buffer_add(&spelling, name);
    struct param param = {.name = text_add(resolver, name)};
    param.under = read_under(resolver, item->rule->param.under, &spelling);
    param.fallback = read_fallback(resolver, item->rule->param.fallback, &spelling);
    param.origin = origin_add_item(resolver, item, buffer_text(&spelling));
    *APPEND(resolver->arena, resolver->policy->params) = param;
}

static const char *declaration_hint(const struct resolver *resolver, const char *name)
{
    enum {
        MOST_SUGGESTIONS = 100 /* each looks at every parameter */
    };
    if (strcmp(name, "HOME") == 0)
        return "`~` is the launching user's home";
    struct suggestion suggestion = {.typed = name};
    if (resolver->diagnostics->errors < MOST_SUGGESTIONS)
        FOR_EACH(param, resolver->policy->params)
            suggestion_offer(&suggestion, policy_text(resolver->policy, param->name));
    return suggestion_hint(resolver->arena, &suggestion,
                           arena_format(resolver->arena,
                                        "declare it with `param %s`; the launcher's variables are "
                                        "never expanded, and `$$` in a value is a dollar sign",
                                        name));
}

const struct problem *param_use(struct resolver *resolver, const char *name)
{
    const struct param *param = param_named(resolver->policy, name);
    if (param != NULL)
        ((struct origin_source *)resolver->result->sources.items)[param->origin].used = true;
    if (param != NULL || resolver->incomplete)
        return NULL;
    return problem_new(resolver->arena, declaration_hint(resolver, name),
                       "the parameter `%s` is not declared", name);
}

const struct problem *param_use_in_path(struct resolver *resolver, const char *path)
{
    const char *name = NULL;
    return reference_length(resolver->arena, path, &name) > 0 ? param_use(resolver, name) : NULL;
}
