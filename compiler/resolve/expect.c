/* `expect`: tests that stay beside the policy and never enter a bundle. */
#include "compiler/resolve/resolver.h"

#include "compiler/values/names.h"

void resolve_expect(struct resolver *resolver, const struct item *item)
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
        .allow = rule->expect.allow,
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
