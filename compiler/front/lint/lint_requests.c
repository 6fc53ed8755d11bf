/* These checks warn about `request` and `secret` rules. */
#include "compiler/front/lint/warnings.h"

#include <string.h>

#include "compiler/base/suggestion.h"
#include "compiler/front/resolve/reach.h"

static bool is_private(const struct linter *linter, const struct request_rule *rule)
{
    const char *name = policy_text(linter->policy, rule->name);
    for (const struct host_rule *host = first_rule_on_name(linter->policy, HOST_NAME, name);
         host != NULL; host = next_rule_on_name(linter->policy, host))
        if (host->origin == rule->origin)
            return host->flags & RULE_PRIVATE;
    return false;
}

/* `site` has only the rules on this rule's host and port. */
static const struct request_rule *wider_rule(const struct policy *site,
                                             const struct request_rule *rule)
{
    const char *path = policy_text(site, rule->path);
    const struct http_request request = {policy_text(site, rule->name), (uint16_t)rule->port,
                                         policy_text(site, rule->method), path};
    for (size_t length = 1; length <= strlen(path) + 1; length++) {
        const request_rules found = requests_on_path(site, path, length);
        FOR_EACH(other, found)
            if (other != rule && !(other->flags & ~rule->flags & RULE_ASK) &&
                request_rule_covers(site, other, &request))
                return other;
    }
    return NULL;
}

/* A narrower rule can look like a restriction, but rules only add. */
static void lint_request(struct linter *linter, const struct request_rule *rule)
{
    if (request_rule_has_budget(rule))
        return;
    struct policy site = *linter->policy;
    site.requests = requests_on_host(&site, policy_text(&site, rule->name), rule->port);
    const struct request_rule *wider = wider_rule(&site, rule);
    if (wider != NULL && !is_private(linter, rule))
        warn_no_effect(linter, rule->origin, "its requests all match", wider->origin);
}

static void lint_method(struct linter *linter, const struct request_rule *rule)
{
    static const char *const known[] = {
        "*",       "GET",   "HEAD",  "POST",  "PUT",      "DELETE",    "PATCH",
        "OPTIONS", "TRACE", "QUERY", "MKCOL", "PROPFIND", "PROPPATCH", "REPORT",
        "SEARCH",  "COPY",  "MOVE",  "LOCK",  "UNLOCK",   "PURGE",     METHOD_WEBSOCKET};
    const char *method = policy_text(linter->policy, rule->method);
    struct suggestion suggestion = {.typed = method};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcmp(known[i], method) == 0)
            return;
        suggestion_offer(&suggestion, known[i]);
    }
    const char *hint = suggestion_hint(linter->arena, &suggestion,
                                       "`*` covers every method; `because` accepts this one");
    warn(linter, WARNING_UNKNOWN_METHOD, rule->origin, ORIGIN_BASELINE,
         problem_new(linter->arena, hint, "`%s` is not a usual HTTP method", method));
}

static void lint_secret(struct linter *linter, const struct secret_rule *rule)
{
    const char *name = policy_text(linter->policy, rule->name);
    if (name_reach(linter->policy, name, (uint16_t)rule->port).protocols == 0)
        warn_no_effect(linter, rule->origin, "no rule allows a request to its host",
                       ORIGIN_BASELINE);
}

void lint_requests(struct linter *linter)
{
    const struct policy *policy = linter->policy;
    FOR_EACH(rule, policy->requests) {
        lint_request(linter, rule);
        lint_method(linter, rule);
    }
    for (size_t i = 0; i < policy->secrets.count && i < MOST_CANDIDATES; i++)
        lint_secret(linter, &policy->secrets.items[i]);
}
