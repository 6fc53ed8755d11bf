/* `connect`, `request`, `secret` and `listen`. */
#include "compiler/resolve/resolver.h"

#include <string.h>

#include "compiler/values/host_name.h"
#include "compiler/values/names.h"
#include "enforcer/match/request.h"

enum {
    STREAM_PROTOCOLS = PROTOCOL_TCP | PROTOCOL_TLS | PROTOCOL_HTTP | PROTOCOL_REQUESTS
};

static bool is_named(const struct target *target)
{
    return target->kind == HOST_NAME || target->kind == HOST_WILDCARD;
}

static const struct problem *check_grant(struct arena *arena, const struct target *target,
                                         const struct option_values *options)
{
    static const char *const own_addresses[] = {"127.0.0.0/8", "0.0.0.0/32", "::/127"};
    if (target->kind == HOST_WILDCARD && host_name_suffix(target->name) == SUFFIX_PUBLIC)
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
static const char *spell_grant(struct arena *arena, struct target target, uint32_t stated)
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
        (!deny && failed(resolver, span, check_grant(arena, &target, item->options))))
        return;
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
        resolver, item, deny ? target_format(arena, &target) : spell_grant(arena, target, stated));
    *APPEND(arena, resolver->policy->hosts) = rule;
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
                           "the gate refuses every such request: %s", fault);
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
    host.protocols = PROTOCOL_REQUESTS;
    host.origin = origin_add_item(resolver, item,
                                  arena_format(arena, "%s %s", method, word_spelling(arena, url)));
    *APPEND(arena, resolver->policy->hosts) = host;

    struct request_rule rule = {.origin = host.origin, .name = host.name, .port = host.port_low};
    rule.method = text_add(resolver, method);
    rule.path = text_add(resolver, target.path);
    rule.budget = item->options->budget;
    *APPEND(arena, resolver->policy->requests) = rule;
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

void resolve_listen(struct resolver *resolver, const struct item *item)
{
    struct listen_rule rule = {0};
    if (failed(resolver, item->word->span,
               port_parse(resolver->arena, item->word->text, &rule.port)))
        return;
    rule.origin = origin_add_item(resolver, item, item->word->text);
    *APPEND(resolver->arena, resolver->policy->listens) = rule;
}
