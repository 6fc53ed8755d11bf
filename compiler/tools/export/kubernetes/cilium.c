/*
 * This file writes the Cilium policy for the rules on host names. Cilium learns their addresses by
 * watching the pod's lookups.
 */

#include "compiler/tools/export/kubernetes/pod_network.h"
#include "compiler/tools/export/text/document.h"
#include "enforcer/lib/match/host.h"

static bool is_named(const struct host_rule *rule)
{
    return rule->kind == HOST_NAME || rule->kind == HOST_WILDCARD;
}

static bool grants_connections(const struct host_rule *rule)
{
    return is_named(rule) && !(rule->flags & RULE_DENY) && rule->protocols != PROTOCOL_REQUESTS;
}

/* `*.example.com` stands for the names beneath, as it does in `match_dial`. */
static const char *pattern_of(const struct export_job *job, const struct host_rule *rule)
{
    const char *name = policy_text(job->policy, rule->name);
    return arena_format(job->arena, "%s%s", host_wildcard_prefix(rule->kind, name), name);
}

static json_t *selector(const struct export_job *job, const struct host_rule *rule)
{
    return pack("{ss}", rule->kind == HOST_WILDCARD ? "matchPattern" : "matchName",
                pattern_of(job, rule));
}

static json_t *tcp_ports(struct arena *arena, uint32_t low, uint32_t high)
{
    json_t *port = pack("{ss ss}", "port", arena_format(arena, "%u", low), "protocol", "TCP");
    if (high > low)
        put(port, "endPort", pack("i", (int)high));
    return pack("{s[o]}", "ports", port);
}

/* Whether `rule` takes all of the grant's names away from it, on its own ports. */
static bool overrules(const struct export_job *job, const struct host_rule *rule,
                      const struct host_rule *grant)
{
    return (rule->flags & RULE_DENY) && (rule->protocols & grant->protocols) &&
           host_rule_covers_name(job->policy, rule, pattern_of(job, grant));
}

/* The grant's ports, less those that a denial takes. */
static json_t *open_ports(const struct export_job *job, const struct host_rule *grant)
{
    json_t *list = pack("[]");
    for (uint32_t low = grant->port_low, high; low <= grant->port_high; low = high + 1) {
        bool denied = false;
        high = grant->port_high;
        FOR_EACH(rule, job->policy->hosts) {
            if (!overrules(job, rule, grant) || rule->port_high < low)
                continue;
            high = piece_end(rule, low, high);
            denied |= rule->port_low <= low;
        }
        if (denied)
            continue;
        json_t *ports = tcp_ports(job->arena, low, high);
        if (grant->protocols == PROTOCOL_TLS && grant->kind == HOST_NAME)
            put(ports, "serverNames", pack("[s]", pattern_of(job, grant)));
        push(list, ports);
    }
    return list;
}

static void assess_grant(struct export_job *job, const struct host_rule *rule)
{
    struct rule_coverage *coverage = &job->coverage;
    coverage_lose(
        coverage, rule->origin, LOSS_WIDER,
        "Cilium allows whatever address the name resolves to, a private or link-local one "
        "too");
    if (rule->protocols == PROTOCOL_HTTP ||
        (rule->protocols == PROTOCOL_TLS && rule->kind == HOST_WILDCARD))
        coverage_lose(coverage, rule->origin, LOSS_WIDER,
                      "nothing checks the name inside a connection, so other sites on that address "
                      "can be reached");
    else if (rule->protocols == PROTOCOL_TLS && !(rule->flags & RULE_ECH))
        coverage_lose(coverage, rule->origin, LOSS_WIDER,
                      "Cilium checks the visible server name only, as if the rule said `ech`");
    if (host_is_any(rule->kind, policy_text(job->policy, rule->name)))
        coverage_lose(coverage, rule->origin, LOSS_WIDER,
                      "Cilium's lone `*` covers every name, the cluster's own too");
    else if (rule->kind == HOST_WILDCARD)
        coverage_lose(coverage, rule->origin, LOSS_NARROWER,
                      "Cilium's `*` stands for one label only");
    assess_budget(job, rule);
}

/* Whether an exported grant lets connections through to a name of `rule`, on one of its ports. */
static bool lies_open(const struct export_job *job, const struct host_rule *rule)
{
    FOR_EACH(grant, job->policy->hosts)
        if (job->config->cilium && grants_connections(grant) && !overrules(job, rule, grant) &&
            host_rule_covers_name(job->policy, grant, pattern_of(job, rule)) &&
            grant->port_low <= rule->port_high && rule->port_low <= grant->port_high)
            return true;
    return false;
}

static void assess_name(struct export_job *job, const struct host_rule *rule)
{
    struct rule_coverage *coverage = &job->coverage;
    const bool denies = rule->flags & RULE_DENY;
    if (grants_connections(rule) && job->config->cilium)
        assess_grant(job, rule);
    else if (grants_connections(rule))
        coverage_lose(coverage, rule->origin, LOSS_NARROWER,
                      "a NetworkPolicy knows no host names; --full-sandbox or --cilium adds them");
    else if (lies_open(job, rule))
        coverage_lose(coverage, rule->origin, LOSS_WIDER,
                      "Cilium cannot take a name out of a wildcard");
    else if (denies)
        coverage_keep(coverage, rule->origin);
    else
        coverage_lose(coverage, rule->origin, LOSS_NARROWER,
                      "nothing reads requests inside TLS, so the host is not allowed");
}

/* A denial of an address also applies to what a name resolves to. */
static json_t *address_denials(const struct export_job *job)
{
    json_t *list = pack("[]");
    FOR_EACH(rule, job->policy->hosts)
        if (rule->kind == HOST_ADDRESS && (rule->flags & RULE_DENY) &&
            (rule->protocols & PROTOCOL_TCP))
            push(list, pack("{s[s] s[o]}", "toCIDR", rule_cidr(job->arena, rule), "toPorts",
                            tcp_ports(job->arena, rule->port_low > 0 ? rule->port_low : 1,
                                      rule->port_high)));
    return list;
}

/* Only allowed names may be looked up, so no other leaves the cluster. */
static json_t *lookup_rule(json_t *names)
{
    return pack("{s[{s{ss ss}}] s[{s[{ss ss}] s{so}}]}", "toEndpoints", "matchLabels",
                "k8s:io.kubernetes.pod.namespace", "kube-system", "k8s:k8s-app", "kube-dns",
                "toPorts", "ports", "port", "53", "protocol", "ANY", "rules", "dns", names);
}

json_t *cilium_policy(struct export_job *job)
{
    json_t *names = pack("[]");
    json_t *egress = pack("[o]", lookup_rule(names));
    FOR_EACH(rule, job->policy->hosts) {
        if (is_named(rule))
            assess_name(job, rule);
        if (!job->config->cilium || !grants_connections(rule))
            continue;
        /* An empty list of ports would mean every port. */
        json_t *ports = open_ports(job, rule);
        if (json_array_size(ports) > 0) {
            push(names, selector(job, rule));
            push(egress, pack("{s[o] sO}", "toFQDNs", selector(job, rule), "toPorts", ports));
        }
        json_decref(ports);
    }
    if (json_array_size(names) == 0) {
        json_decref(egress);
        return NULL;
    }
    json_t *spec =
        pack("{s{so} so}", "endpointSelector", "matchLabels", pod_labels(job), "egress", egress);
    json_t *denials = address_denials(job);
    if (json_array_size(denials) > 0)
        put(spec, "egressDeny", json_incref(denials));
    json_decref(denials);
    return pack("{ss ss so so}", "apiVersion", "cilium.io/v2", "kind", "CiliumNetworkPolicy",
                "metadata", object_metadata(job, job->config->name), "spec", spec);
}
