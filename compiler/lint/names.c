/* Warns of names that read like words of the language: `connect any` names one host, `any`. */
#include "compiler/lint/warnings.h"

#include <string.h>

static const char *const wholes[] = {"any",        "all",      "anything", "anywhere",
                                     "everything", "internet", "none",     NULL};
static const char *const options[] = {"tcp", "tls", "http", "https", "udp", "ech", "private", NULL};

static bool is_among(const char *const *words, const char *name)
{
    while (*words != NULL && strcmp(*words, name) != 0)
        words++;
    return *words != NULL;
}

static void warn_literal(struct linter *linter, origin_id origin, const char *what,
                         const char *name, const char *hint)
{
    warn(linter, WARNING_LITERAL_NAME, origin, ORIGIN_BASELINE,
         problem_new(linter->arena, hint, "`%s` is no keyword here: it names one %s, called `%s`",
                     name, what, name));
}

static void lint_host(struct linter *linter, const struct host_rule *rule)
{
    const char *name = policy_text(linter->policy, rule->name);
    if (is_among(options, name))
        warn_literal(linter, rule->origin, "host", name,
                     "an option follows the list of hosts, with no comma before it");
    else if (is_among(wholes, name))
        warn_literal(linter, rule->origin, "host", name,
                     rule->flags & RULE_DENY
                         ? "remove it: a host that no rule allows is refused already"
                         : "list the hosts, or use a wildcard such as `*.example.com`");
}

void lint_names(struct linter *linter)
{
    const struct policy *policy = linter->policy;
    FOR_EACH(rule, policy->hosts)
        if (rule->kind == HOST_NAME)
            lint_host(linter, rule);
    FOR_EACH(variable, policy->variables) {
        const char *name = policy_text(policy, variable->name);
        if (variable->kind == VARIABLE_PASS && is_among(wholes, name))
            warn_literal(linter, variable->origin, "variable", name,
                         "list the variables that the workload needs");
    }
}
