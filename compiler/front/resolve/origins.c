/* This file ties each rule of the policy to the place where it was written. */
#include "compiler/front/resolve/resolve_steps.h"

#include <string.h>

#include "compiler/base/text.h"

enum {
    CITE_SIZE = 400
};

origin_id origin_add(struct resolver *resolver, const struct item *item, const char *spelling)
{
    struct resolution *result = resolver->result;
    const struct token *reason = item->rule->reason;
    if (resolver->reason_of != item->rule) {
        resolver->reason_of = item->rule;
        resolver->reason = text_add(resolver, reason != NULL ? reason->text : "");
    }
    const struct span span = item->word->span;
    const struct origin origin = {
        .used_by = resolver->units[span.source->order].used_by,
        .file = resolver->units[span.source->order].file,
        .rule = text_add(resolver, spelling),
        .reason = resolver->reason,
        .line = span.line,
        .column = span.column,
    };
    *APPEND(resolver->arena, result->policy.origins) = origin;
    *APPEND(resolver->arena, result->sources) = (struct origin_source){.span = span};
    return (origin_id)result->policy.origins.count - 1;
}

text_id text_add(struct resolver *resolver, const char *text)
{
    return texts_add(resolver->arena, &resolver->result->policy, text);
}

bool origin_is_built_in(const struct resolution *resolution, origin_id origin)
{
    return origin == ORIGIN_BASELINE || resolution->sources.items[origin].span.source->built_in;
}

const char *origin_cite(const struct resolution *resolution, origin_id origin)
{
    char text[CITE_SIZE];
    policy_cite(&resolution->policy, origin, text, sizeof(text));
    return arena_copy(resolution->diagnostics->arena, text, strlen(text));
}

void report_at_origin(const struct resolution *resolution, origin_id origin,
                      const struct problem *problem, const struct warning_kind *warning)
{
    origin_id shown = origin;
    while (shown != ORIGIN_BASELINE && origin_is_built_in(resolution, shown))
        shown = resolution->policy.origins.items[shown].used_by;
    if (shown != origin)
        problem = problem_new(resolution->diagnostics->arena, problem->hint, "%s: %s",
                              origin_cite(resolution, origin), problem->message);
    diagnostics_add(resolution->diagnostics, resolution->sources.items[shown].span, problem,
                    warning);
}

void report_conflict(struct resolver *resolver, origin_id a, origin_id b, const char *why,
                     const char *hint)
{
    const struct resolution *result = resolver->result;
    const bool a_is_built_in = origin_is_built_in(result, a);
    const bool blame_a = a_is_built_in == origin_is_built_in(result, b) ? a > b : !a_is_built_in;
    report_at_origin(result, blame_a ? a : b,
                     problem_new(resolver->arena, hint, "this conflicts with %s: %s",
                                 origin_cite(result, blame_a ? b : a), why),
                     NULL);
}
