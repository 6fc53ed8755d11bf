/* These checks warn about the rules on hosts. */
#include "compiler/front/lint/warnings.h"

#include <string.h>

#include "enforcer/lib/match/host.h"

static bool takes_all_of(const struct host_rule *denial, const struct host_rule *grant)
{
    return (denial->flags & RULE_DENY) && denial->port_low <= grant->port_low &&
           grant->port_high <= denial->port_high && (grant->protocols & ~denial->protocols) == 0;
}

static const struct host_rule *denial_on(const struct policy *policy, enum host_kind kind,
                                         const char *name, const struct host_rule *grant)
{
    const struct host_rule *rule = first_rule_on_name(policy, kind, name);
    for (int i = 0; rule != NULL && i < MOST_CANDIDATES; i++) {
        if (takes_all_of(rule, grant))
            return rule;
        rule = next_rule_on_name(policy, rule);
    }
    return NULL;
}

const struct host_rule *denial_of_name(const struct policy *policy, enum host_kind kind,
                                       const char *name, const struct host_rule *grant)
{
    const struct host_rule *denial = denial_on(policy, kind, name, grant);
    while (denial == NULL && (name = strchr(name, '.')) != NULL)
        denial = denial_on(policy, HOST_WILDCARD, ++name, grant);
    return denial;
}

struct denials {
    TABLE(struct host_rule) of_addresses;
};

static const struct host_rule *denial_of_range(const struct denials *denials,
                                               const struct host_rule *grant)
{
    FOR_EACH(denial, denials->of_addresses)
        if (denial->prefix <= grant->prefix && takes_all_of(denial, grant) &&
            host_rule_covers_address(denial, &grant->address))
            return denial;
    return NULL;
}

static bool denies_range(const struct denials *denials, const struct host_rule *grant,
                         const char *cidr, const struct host_rule *range)
{
    const bool inside = range_within(&grant->address, grant->prefix, cidr);
    struct host_rule common = *grant;
    common.address = inside ? grant->address : range->address;
    common.prefix = inside ? grant->prefix : range->prefix;
    return denial_of_range(denials, &common) != NULL;
}

static const struct {
    const char *cidr;
    struct host_rule range;
} link_local[] = {
    {"169.254.0.0/16", {.address = {{[10] = 0xff, 0xff, 169, 254}}, .prefix = IPV4_PREFIX + 16}},
    {"fe80::/10", {.address = {{0xfe, 0x80}}, .prefix = 10}},
};

/* Such a denial answers a warning, so it is kept however many others there are. */
static bool covers_link_local(const struct host_rule *rule)
{
    for (size_t i = 0; i < COUNT_OF(link_local); i++)
        if (rule->port_low == 1 && rule->port_high == UINT16_MAX &&
            host_rule_covers_address(rule, &link_local[i].range.address))
            return true;
    return false;
}

static void lint_link_local(struct linter *linter, const struct denials *denials,
                            const struct host_rule *grant)
{
    for (size_t i = 0; i < COUNT_OF(link_local); i++) {
        const char *cidr = link_local[i].cidr;
        if (range_meets(&grant->address, grant->prefix, cidr) &&
            !denies_range(denials, grant, cidr, &link_local[i].range))
            warn(linter, WARNING_LINK_LOCAL_RANGE, grant->origin, ORIGIN_BASELINE,
                 problem_new(
                     linter->arena,
                     arena_format(linter->arena,
                                  "add `deny connect %s`, or accept the risk with `because`", cidr),
                     "`%s` covers link-local addresses, where clouds hand out credentials",
                     rule_text(linter, grant->origin)));
    }
}

/* `ask` can look like a restriction, but it takes nothing away from a plain grant. */
static void lint_question(struct linter *linter, const struct host_rule *rule)
{
    const char *suffix = policy_text(linter->policy, rule->name);
    const char *name =
        rule->kind == HOST_LOCALHOST
            ? "localhost"
            : arena_format(linter->arena, "%s%s", host_wildcard_prefix(rule->kind, suffix), suffix);
    const struct host_verdict verdict =
        rule->kind == HOST_ADDRESS
            ? match_address(linter->policy, &rule->address, (uint16_t)rule->port_low)
            : match_name(linter->policy, name, (uint16_t)rule->port_low);
    FOR_EACH(plain, linter->policy->hosts)
        if (plain->origin == verdict.origin && verdict.protocols != 0 && !verdict.asks &&
            plain->port_high >= rule->port_high && plain->prefix <= rule->prefix)
            warn_no_effect(linter, rule->origin, "nobody is asked about what is granted by",
                           plain->origin);
}

static void lint_grant(struct linter *linter, const struct denials *denials,
                       const struct host_rule *grant)
{
    const char *name = policy_text(linter->policy, grant->name);
    const struct host_rule *denial = grant->kind == HOST_ADDRESS
                                         ? denial_of_range(denials, grant)
                                         : denial_of_name(linter->policy, grant->kind, name, grant);
    if (denial != NULL)
        warn_no_effect(linter, grant->origin, "it gives way to", denial->origin);
    if (grant->kind == HOST_ADDRESS)
        lint_link_local(linter, denials, grant);
    if (grant->flags & RULE_ASK)
        lint_question(linter, grant);
    else if (host_is_any(grant->kind, name))
        warn(linter, WARNING_ANY_HOST, grant->origin, ORIGIN_BASELINE,
             problem_new(linter->arena, "add `ask`, or accept the risk with `because`",
                         "`%s` lets the workload send what it reads to any public host",
                         rule_text(linter, grant->origin)));
}

void lint_network(struct linter *linter)
{
    const struct policy *policy = linter->policy;
    struct denials denials = {0};
    FOR_EACH(rule, policy->hosts)
        if (rule->kind == HOST_ADDRESS && (rule->flags & RULE_DENY) &&
            (denials.of_addresses.count < MOST_CANDIDATES || covers_link_local(rule)))
            *APPEND(linter->arena, denials.of_addresses) = *rule;

    const bool has_network = policy_has_network(policy);
    FOR_EACH(rule, policy->hosts)
        if (!(rule->flags & RULE_DENY))
            lint_grant(linter, &denials, rule);
        else if (!has_network)
            warn_no_effect(linter, rule->origin, "no rule allows a connection", ORIGIN_BASELINE);
    FOR_EACH(range, policy->stand_in_ranges)
        if (!has_network)
            warn_no_effect(linter, range->origin, "no rule allows a connection", ORIGIN_BASELINE);
}
