/* This file resolves the `connect`, `request`, `secret`, `listen` and `network` rules. */
#include "compiler/front/resolve/resolve_steps.h"

#include <string.h>

#include "compiler/front/values/host_name.h"
#include "compiler/front/values/identifier.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/lib/match/http_rules.h"

enum {
    STREAM_PROTOCOLS = PROTOCOL_TCP | PROTOCOL_TLS | PROTOCOL_HTTP | PROTOCOL_REQUESTS,
    WIDEST_STAND_INS = 8, /* as the length of a prefix */
    NARROWEST_STAND_INS = 24,
};

static bool is_named(const struct target *target)
{
    return target->kind == HOST_NAME || target->kind == HOST_WILDCARD;
}

static const struct problem *check_grant(struct arena *arena, const struct target *target,
                                         const struct option_values *options)
{
    static const char *const own_addresses[] = {"127.0.0.0/8", "0.0.0.0/32", "::/127"};
    const bool is_any = host_is_any(target->kind, target->name);
    if (is_any && (options->flags & RULE_PRIVATE))
        return problem_new(arena, "name the private hosts, or their domain as `*.corp.example.com`",
                           "`*` covers public hosts only, so it cannot be `private`");
    if (target->kind == HOST_WILDCARD && !is_any && host_name_suffix(target->name) == SUFFIX_PUBLIC)
        return problem_new(arena, "name the domain that you trust, as in `*.example.com`",
                           "`*.%s` covers a public suffix: anybody can get a name beneath it",
                           target->name);
    if (!is_named(target) && (options->protocol & (PROTOCOL_TLS | PROTOCOL_HTTP)))
        return problem_new(arena, "remove the protocol, or write the host's name",
                           "`tls` and `http` check a name, and an address has none");
    if (!is_named(target) && (options->flags & RULE_PRIVATE))
        return problem_new(arena, "remove `private`: an address rule grants what it names",
                           "`private` is about what a name resolves to");
    if (is_named(target) && target->scheme != 0 && (options->protocol & ~target->scheme))
        return problem_new(arena, "write NAME:PORT", "the URL's scheme and the protocol disagree");
    for (size_t i = 0; i < COUNT_OF(own_addresses) && target->kind == HOST_ADDRESS; i++)
        if (range_within(&target->address, target->prefix, own_addresses[i]))
            return problem_new(arena, "write `localhost:PORT`, or `0.0.0.0/0` for every address",
                               "only `localhost` grants the host's loopback");
    return NULL;
}

static uint32_t granted_protocol(const struct target *target, uint32_t stated)
{
    if (stated != 0)
        return stated;
    if (!is_named(target))
        return PROTOCOL_TCP;
    if (target->scheme != 0)
        return target->scheme;
    return target->port_low == target->port_high ? protocol_of_port(target->port_low)
                                                 : PROTOCOL_TCP;
}

static const struct problem *check_ech(struct arena *arena, const struct target *target,
                                       const struct option_values *options)
{
    if (!(options->flags & RULE_ECH) || granted_protocol(target, options->protocol) == PROTOCOL_TLS)
        return NULL;
    return problem_new(arena,
                       is_named(target) ? "write `tls ech`, or remove `ech`" : "remove `ech`",
                       "`ech` relaxes the name check of `tls`, and this rule has no such check");
}

static uint32_t denied_protocols(uint32_t stated)
{
    if (stated == 0)
        return STREAM_PROTOCOLS | PROTOCOL_UDP;
    return stated == PROTOCOL_TCP ? STREAM_PROTOCOLS : stated;
}

static struct host_rule host_rule_for(struct resolver *resolver, const struct target *target,
                                      const struct item *item)
{
    return (struct host_rule){
        .name = text_add(resolver, target->name),
        .kind = target->kind,
        .flags = item->variant | item->options->flags,
        .prefix = target->prefix,
        .address = target->address,
        .port_low = target->port_low,
        .port_high = target->port_high,
    };
}

/* A scheme is kept only where the port alone would not give the same protocol. */
static const char *format_grant(struct arena *arena, struct target target, uint32_t stated)
{
    const uint32_t protocol = granted_protocol(&target, stated);
    target.has_port = true;
    target.scheme = 0;
    const char *scheme = protocol == PROTOCOL_TLS ? "https://" : "http://";
    return arena_format(arena, "%s%s", granted_protocol(&target, stated) == protocol ? "" : scheme,
                        target_format(arena, &target));
}

void resolve_connect(struct resolver *resolver, const struct item *item)
{
    struct arena *arena = resolver->arena;
    const struct span span = item->word->span;
    const bool deny = item->variant == RULE_DENY;
    const uint32_t stated = item->options->protocol;
    struct target target;
    if (failed(resolver, span, target_parse(arena, item->word->text, &target)) ||
        (!deny && failed(resolver, span, check_grant(arena, &target, item->options))) ||
        failed(resolver, span, check_ech(arena, &target, item->options)))
        return;
    const bool is_any = host_is_any(target.kind, target.name);
    if (deny && is_any) {
        ERROR_AT(resolver->diagnostics, span,
                 "a host that no rule allows is refused already; to close a port to every public "
                 "host, deny `0.0.0.0/0` and `[::/0]` on it",
                 "`deny connect` does not take `*`");
        return;
    }
    if (strlen(target.path) > 1) {
        ERROR_AT(resolver->diagnostics, span, "leave the path out; only `request` takes one",
                 "`%s` covers a whole host, not the path `%s`", item->keyword, target.path);
        return;
    }

    struct host_rule rule = host_rule_for(resolver, &target, item);
    rule.protocols = deny ? denied_protocols(stated) : granted_protocol(&target, stated);
    rule.budget = item->options->budget;
    if (deny && !target.has_port) {
        rule.port_low = 1;
        rule.port_high = UINT16_MAX;
    }
    rule.origin = origin_add_item(
        resolver, item, deny ? target_format(arena, &target) : format_grant(arena, target, stated));
    *APPEND(arena, resolver->policy->hosts) = rule;
    if ((rule.flags & RULE_ECH) && policy_setting(resolver->policy, SETTING_ECH) == NULL)
        setting_add(resolver, rule.origin, SETTING_ECH);
    if (is_any && policy_setting(resolver->policy, SETTING_ANY_HOST) == NULL)
        setting_add(resolver, rule.origin, SETTING_ANY_HOST);
}

static const struct problem *read_inspected_host(struct arena *arena, const char *text,
                                                 struct target *target)
{
    const struct problem *problem = target_parse(arena, text, target);
    if (problem == NULL && (target->kind != HOST_NAME || target->port_low != target->port_high ||
                            target->scheme == PROTOCOL_HTTP))
        return problem_new(arena, "write one host name with one port, reached over https",
                           "`%s` cannot be inspected", text);
    target->has_port = target->port_low != HTTPS_PORT;
    return problem;
}

/* Gives the path in the form in which the gate compares, so that one path has one spelling. */
static const struct problem *read_url_path(struct arena *arena, struct target *target)
{
    const char *path = *target->path == '\0' ? "/" : target->path;
    const int length = (int)strcspn(path, "*");
    const bool has_rest = path[length] == '*';
    if (target->scheme == 0)
        return problem_new(arena, "write `https://NAME/PATH`", "`request` takes a URL");
    if (strpbrk(path, "?#") != NULL)
        return problem_new(arena, "end the rule at the path",
                           "a rule matches the path, never a query or a fragment");
    if (has_rest && path[length + 1] != '\0')
        return problem_new(arena, "end the rule at the first `*`, or write one rule for each path",
                           "`*` may only end the path");

    /* A letter stands for the rest, so that `/.*` is not taken for a dot segment. */
    char normal[REQUEST_PATH_MAX];
    const char *fault = request_path_normalise(
        arena_format(arena, "%.*s%s", length, path, has_rest ? "x" : ""), normal);
    if (fault == NULL && strlen(normal) > REQUEST_PATH_MAX / 2)
        fault = "the path is too long";
    if (fault != NULL)
        return problem_new(arena, "write the plain path, percent-encoded where it is not ASCII",
                           "a rule cannot spell this path: %s", fault);
    if (has_rest)
        normal[strlen(normal) - 1] = '*';
    target->path = arena_format(arena, "%s", normal);
    return NULL;
}

static const struct problem *read_method(struct arena *arena, const char *text, const char **method)
{
    const struct problem *problem = method_parse(arena, text, method);
    if (problem == NULL && strcmp(*method, "CONNECT") == 0)
        return problem_new(arena, "`connect` grants a whole host",
                           "the gate refuses CONNECT, since it cannot inspect a tunnel");
    return problem;
}

void resolve_request(struct resolver *resolver, const struct item *item)
{
    struct arena *arena = resolver->arena;
    const struct token *word = item->rule->method;
    const char *method = NULL;
    struct target target;
    if (failed(resolver, word->span, read_method(arena, word->text, &method)) ||
        failed(resolver, item->word->span, read_inspected_host(arena, item->word->text, &target)) ||
        failed(resolver, item->word->span, read_url_path(arena, &target)))
        return;

    const char *url = url_format(arena, target.name, target.port_low, target.path);
    struct host_rule host = host_rule_for(resolver, &target, item);
    host.flags &= ~RULE_ASK; /* which is about each request, and not the connection */
    host.protocols = PROTOCOL_REQUESTS;
    host.origin = origin_add_item(resolver, item,
                                  arena_format(arena, "%s %s", method, word_spelling(arena, url)));
    *APPEND(arena, resolver->policy->hosts) = host;

    struct request_rule rule = {.origin = host.origin, .name = host.name, .port = host.port_low};
    rule.method = text_add(resolver, method);
    rule.path = text_add(resolver, target.path);
    rule.flags = item->options->flags & RULE_ASK;
    rule.budget = item->options->budget;
    *APPEND(arena, resolver->policy->requests) = rule;
    if (rule.budget.upload != 0 && policy_setting(resolver->policy, SETTING_REQUEST_UPLOAD) == NULL)
        setting_add(resolver, rule.origin, SETTING_REQUEST_UPLOAD);
}

void resolve_secret(struct resolver *resolver, const struct item *item)
{
    struct arena *arena = resolver->arena;
    const struct token *variable = item->rule->variable;
    struct target target;
    if (failed(resolver, variable->span, variable_check(arena, variable->text)) ||
        failed(resolver, item->word->span, read_inspected_host(arena, item->word->text, &target)))
        return;
    if (strlen(target.path) > 1) {
        ERROR_AT(resolver->diagnostics, item->word->span, "leave the path out",
                 "a secret is for a whole host");
        return;
    }

    struct secret_rule rule = {.variable = text_add(resolver, variable->text)};
    rule.name = text_add(resolver, target.name);
    rule.port = target.port_low;
    rule.origin = origin_add_item(
        resolver, item,
        arena_format(arena, "%s for %s", variable->text, target_format(arena, &target)));
    *APPEND(arena, resolver->policy->secrets) = rule;
}

/* A range is stored port by port, since the host's end of each needs a socket of its own. */
void resolve_listen(struct resolver *resolver, const struct item *item)
{
    enum {
        MOST_IN_RANGES = 4096
    };
    struct arena *arena = resolver->arena;
    struct target ports = {0};
    char *text = arena_format(arena, "%s", item->word->text);
    const struct problem *problem = strchr(text, '-') != NULL
                                        ? ports_parse(arena, text, &ports)
                                        : port_parse(arena, text, &ports.port_low);
    const uint32_t more = ports.has_port ? ports.port_high - ports.port_low : 0;
    resolver->ports_in_ranges += problem == NULL && more > 0 ? more + 1 : 0;
    if (problem == NULL && more > 0 && resolver->ports_in_ranges > MOST_IN_RANGES)
        problem =
            problem_new(arena, "a launch takes each of them on the host, so list fewer",
                        "the `listen` ranges of a policy hold at most %d ports", MOST_IN_RANGES);
    if (failed(resolver, item->word->span, problem))
        return;
    const char *spelling = more > 0 ? item->word->text : arena_format(arena, "%u", ports.port_low);
    const origin_id origin = origin_add_item(resolver, item, spelling);
    for (uint32_t i = 0; i <= more; i++)
        *APPEND(arena, resolver->policy->listens) =
            (struct listen_rule){origin, ports.port_low + i};
}

static const struct problem *read_stand_in_range(struct arena *arena, const char *text,
                                                 struct target *range)
{
    static const char *const taken[] = {"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4",
                                        "255.255.255.255/32"};
    static const char hint[] = "write a range such as `100.64.0.0/15`";
    const struct problem *problem = target_parse(arena, text, range);
    if (problem != NULL)
        return problem;
    if (range->kind != HOST_ADDRESS || !address_is_ipv4(&range->address) || range->has_port ||
        range->scheme != 0 || range->prefix < IPV4_PREFIX + WIDEST_STAND_INS ||
        range->prefix > IPV4_PREFIX + NARROWEST_STAND_INS)
        return problem_new(arena, hint, "`%s` is not an IPv4 range from /%d to /%d", text,
                           WIDEST_STAND_INS, NARROWEST_STAND_INS);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (range_meets(&range->address, range->prefix, taken[i]))
            return problem_new(arena, hint, "`%s` overlaps %s, which cannot stand in for names",
                               text, taken[i]);

    /* No name gets either of a range's first two addresses, so the sandbox's own may be one. */
    const struct address self = address_from_ipv4(STAND_IN_SELF);
    if (address_within(&self, &range->address, range->prefix) &&
        address_to_ipv4(&range->address) != STAND_IN_NETWORK)
        return problem_new(arena, hint, "`%s` holds 198.18.0.1, the sandbox's own address", text);
    return NULL;
}

static void resolve_stand_ins(struct resolver *resolver, const struct item *item)
{
    struct arena *arena = resolver->arena;
    const struct token *word = item->rule->value;
    struct target target;
    if (failed(resolver, word->span, read_stand_in_range(arena, word->text, &target)))
        return;
    const char *operand = arena_format(arena, "stand-ins %s", target_format(arena, &target));
    const origin_id origin = origin_add_item(resolver, item, operand);
    *APPEND(arena, resolver->policy->stand_in_ranges) = (struct stand_in_range){
        origin, target.prefix - IPV4_PREFIX, address_to_ipv4(&target.address)};
}

void resolve_network(struct resolver *resolver, const struct item *item)
{
    const struct token *value = item->rule->value;
    const bool takes_range = token_is(item->word, "stand-ins");
    if (takes_range && value != NULL)
        resolve_stand_ins(resolver, item);
    else if (takes_range)
        ERROR_AT(resolver->diagnostics, item->word->span, "write `network stand-ins 100.64.0.0/15`",
                 "`stand-ins` needs a range of addresses");
    else if (value != NULL && token_is(item->word, "direct"))
        ERROR_AT(resolver->diagnostics, value->span, "`connect` rules say what it may reach",
                 "unexpected `%s` after `network direct`", value->text);
    else
        resolve_setting(resolver, item);
}
