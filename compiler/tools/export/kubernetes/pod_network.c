/* This file writes the NetworkPolicy for the rules on addresses and ranges. */
#include "compiler/tools/export/kubernetes/pod_network.h"

#include <arpa/inet.h>

#include "compiler/tools/export/container.h"
#include "compiler/tools/export/full_sandbox.h"
#include "compiler/tools/export/text/document.h"
#include "enforcer/lib/match/address.h"
#include "enforcer/lib/match/host.h"

json_t *pod_labels(const struct export_job *job)
{
    return pack("{ss ss}", "app.kubernetes.io/name", job->config->name,
                "app.kubernetes.io/managed-by", "ambit");
}

json_t *object_metadata(const struct export_job *job, const char *name)
{
    return pack("{ss so}", "name", name, "labels", pod_labels(job));
}

static bool is_ipv4_range(const struct host_rule *rule)
{
    return rule->prefix >= IPV4_PREFIX && address_is_ipv4(&rule->address);
}

const char *rule_cidr(struct arena *arena, const struct host_rule *rule)
{
    char address[INET6_ADDRSTRLEN];
    return arena_format(arena, "%s/%u", address_format(&rule->address, address, sizeof(address)),
                        rule->prefix - (is_ipv4_range(rule) ? IPV4_PREFIX : 0));
}

uint32_t piece_end(const struct host_rule *denial, uint32_t low, uint32_t high)
{
    const uint32_t last = denial->port_low > low ? denial->port_low - 1 : denial->port_high;
    return last < high ? last : high;
}

void assess_budget(struct export_job *job, const struct host_rule *rule)
{
    if (rule->budget.upload != 0 || rule->budget.rate != 0 || rule->budget.total != 0)
        coverage_lose(&job->coverage, rule->origin, LOSS_WIDER, "nothing counts its budget");
}

static json_t *port_range(const char *protocol, uint32_t low, uint32_t high)
{
    json_t *port = pack("{ss si}", "protocol", protocol, "port", (int)low);
    if (high > low)
        put(port, "endPort", pack("i", (int)high));
    return port;
}

static json_t *policy_object(const struct export_job *job, json_t *egress)
{
    return pack("{ss ss so s{s{so} s[ss] s[] so}}", "apiVersion", "networking.k8s.io/v1", "kind",
                "NetworkPolicy", "metadata", object_metadata(job, job->config->name), "spec",
                "podSelector", "matchLabels", pod_labels(job), "policyTypes", "Ingress", "Egress",
                "ingress", "egress", egress);
}

static bool range_holds(const struct host_rule *outer, const struct host_rule *inner)
{
    return is_ipv4_range(outer) == is_ipv4_range(inner) && outer->prefix <= inner->prefix &&
           address_within(&inner->address, &outer->address, outer->prefix);
}

static bool bears_on(const struct host_rule *denial, const struct host_rule *grant)
{
    return (denial->flags & RULE_DENY) && denial->kind == HOST_ADDRESS &&
           (denial->protocols & grant->protocols) &&
           (range_holds(denial, grant) || range_holds(grant, denial));
}

/*
 * A NetworkPolicy has no denials, only exceptions to a range. So a grant is cut wherever a denial's
 * ports begin or end. Adds the piece that starts at `low`, and returns its last port.
 */
static uint32_t add_piece(const struct export_job *job, json_t *egress,
                          const struct host_rule *grant, uint32_t low)
{
    uint32_t high = grant->port_high;
    json_t *exceptions = pack("[]");
    bool denied = false;
    FOR_EACH(denial, job->policy->hosts) {
        if (!bears_on(denial, grant) || denial->port_high < low)
            continue;
        high = piece_end(denial, low, high);
        if (denial->port_low > low)
            continue;
        denied |= range_holds(denial, grant);
        push(exceptions, pack("s", rule_cidr(job->arena, denial)));
    }

    json_t *block = pack("{ss}", "cidr", rule_cidr(job->arena, grant));
    json_t *port = port_range(grant->protocols == PROTOCOL_UDP ? "UDP" : "TCP", low, high);
    if (json_array_size(exceptions) > 0)
        put(block, "except", json_incref(exceptions));
    json_t *piece = pack("{s[{so}] s[o]}", "to", "ipBlock", block, "ports", port);
    if (!denied)
        push(egress, json_incref(piece));
    json_decref(piece);
    json_decref(exceptions);
    return high;
}

static void assess_others(struct export_job *job, bool has_way_out)
{
    struct rule_coverage *coverage = &job->coverage;
    coverage_widen_baseline(coverage, "node",
                            "a NetworkPolicy need not stop traffic between a pod and its own node");
    coverage_note(coverage,
                  "the NetworkPolicy does nothing without a network plugin that enforces it, "
                  "and any other that selects the pod adds to it");
    FOR_EACH(rule, job->policy->listens)
        coverage_lose(coverage, rule->origin, LOSS_NARROWER,
                      "nothing leads in; `kubectl port-forward` reaches the pod's loopback");
    FOR_EACH(setting, job->policy->settings) {
        if (setting->kind == SETTING_NETWORK_DIRECT)
            coverage_keep(coverage, setting->origin);
        if (setting->kind == SETTING_SHARED_NETWORK)
            coverage_lose(coverage, setting->origin, LOSS_NARROWER, "the pod's network is closed");
    }
    if (!has_way_out)
        (void)container_take_limit(job, LIMIT_BANDWIDTH);
}

json_t *network_policy(struct export_job *job)
{
    json_t *egress = pack("[]");
    FOR_EACH(rule, job->policy->hosts) {
        const bool denies = rule->flags & RULE_DENY;
        if (rule->kind == HOST_LOCALHOST && !denies)
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                          "the pod's loopback does not lead to a host's");
        else if (rule->kind == HOST_LOCALHOST || rule->kind == HOST_ADDRESS)
            coverage_keep(&job->coverage, rule->origin);
        if (rule->kind != HOST_ADDRESS || denies)
            continue;
        for (uint32_t low = rule->port_low; low <= rule->port_high;)
            low = add_piece(job, egress, rule, low) + 1;
        assess_budget(job, rule);
    }
    assess_others(job, json_array_size(egress) > 0 || job->config->cilium);
    return policy_object(job, egress);
}

static void push_once(json_t *ports, json_t *port)
{
    bool is_new = true;
    for (size_t i = 0; i < json_array_size(ports); i++)
        is_new &= !json_equal(json_array_get(ports, i), port);
    if (is_new)
        push(ports, port);
    else
        json_decref(port);
}

json_t *network_policy_for_gate(struct export_job *job)
{
    enum {
        DNS_PORT = 53
    };
    json_t *ports = pack("[]");
    FOR_EACH(rule, job->policy->hosts) {
        if ((rule->flags & RULE_DENY) || rule->kind == HOST_LOCALHOST)
            continue;
        push_once(ports, port_range("TCP", rule->port_low, rule->port_high));
        if (rule->kind == HOST_ADDRESS)
            continue;
        push_once(ports, port_range("UDP", DNS_PORT, DNS_PORT));
        push_once(ports, port_range("TCP", DNS_PORT, DNS_PORT));
    }
    full_sandbox_assess_loopback(job, "`kubectl port-forward` reaches it");
    /* An empty list of ports would mean every port. */
    json_t *egress = json_array_size(ports) > 0 ? pack("[{sO}]", "ports", ports) : pack("[]");
    json_decref(ports);
    return policy_object(job, egress);
}
