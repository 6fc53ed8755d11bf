/* This file judges and prints `expect` rules, and puts those of a boundary to a policy. */
#include "compiler/review/explain/expectations.h"

#include <string.h>

#include "compiler/base/status.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/path_syntax.h"
#include "compiler/review/explain/explain_print.h"

enum verdict expectation_verdict(const struct expectation *expectation)
{
    static const enum verdict verdicts[] = {
        [EXPECT_DENY] = VERDICT_DENY, [EXPECT_ALLOW] = VERDICT_ALLOW, [EXPECT_ASK] = VERDICT_ASK};
    return verdicts[expectation->verdict];
}

enum verdict expectation_met_by(const struct expectation *expectation, const struct answer *answer)
{
    return expectation->verdict == EXPECT_ASK && answer->guard_asks
               ? VERDICT_DENY
               : expectation_verdict(expectation);
}

void expectation_print(const struct expectation *expectation, const struct answer *answer,
                       bool holds, FILE *out)
{
    struct arena *arena = answer->host_view->arena;
    const char *line = arena_format(
        arena, "%s:%u: expect %s %s", expectation->span.source->path, expectation->span.line,
        verdict_name(expectation_verdict(expectation)), expectation->text);
    (void)fprintf(out, "%-4s %s\n", holds ? "ok" : "FAIL", shown(arena, line));
    if (holds)
        return;
    if (*expectation->reason != '\0')
        print_detail(arena, "expected", expectation->reason, out);
    print_detail(arena, "policy", verdict_name(answer->verdict), out);
    print_answer(answer, out);
}

/* A value that does not depend on where, or in which environment, the compiler is run. */
static const char *value_for(struct arena *arena, const struct policy *policy,
                             const struct param *param)
{
    const char *fallback = policy_text(policy, param->fallback);
    const char *under = policy_text(policy, param->under);
    if (fallback[0] == '/' || fallback[0] == '~')
        return fallback;
    const int length = strncmp(under, "/\n", 2) == 0 ? 0 : (int)strcspn(under, "\n");
    return arena_format(arena, "%.*s/$%s", length, under, policy_text(policy, param->name));
}

/* A parameter that only the boundary has is no name to the policy, so its value is filled in. */
static struct request request_for(struct arena *arena, const struct policy *boundary,
                                  const struct policy *policy, struct request request)
{
    const char *name = NULL;
    const size_t length =
        request.subject != NULL ? reference_length(arena, request.subject, &name) : 0;
    const struct param *param = length > 0 ? param_named(boundary, name) : NULL;
    if (param != NULL && param_named(policy, name) == NULL)
        request.subject = arena_format(arena, "%s%s", value_for(arena, boundary, param),
                                       request.subject + length);
    return request;
}

int expectations_impose(struct arena *arena, const struct compilation *boundary, const char *path,
                        const struct compilation *policy, FILE *out)
{
    const struct policy *rules = &policy->bundle.policy;
    text_list sets = {0};
    FOR_EACH(param, rules->params)
        *APPEND(arena, sets) = arena_format(arena, "%s=%s", policy_text(rules, param->name),
                                            value_for(arena, rules, param));
    struct host_view *host_view = host_view_open(arena, path, policy, sets);
    int status = STATUS_YES;
    FOR_EACH(expectation, boundary->expectations) {
        const struct request request =
            request_for(arena, &boundary->bundle.policy, rules, expectation->request);
        const struct answer answer = answer_request(host_view, &request);
        if (answer.verdict == expectation_met_by(expectation, &answer))
            continue;
        expectation_print(expectation, &answer, false, out);
        if (status != STATUS_NO)
            status = answer.verdict == VERDICT_UNKNOWN ? STATUS_CANNOT_ANSWER : STATUS_NO;
    }
    return status;
}
