/*
 * This file brings the path of an HTTP request to normal form, and finds the rules that cover the
 * request. It makes no system call, and needs no rights.
 */
#include "enforcer/lib/match/http_rules.h"

#include <ctype.h>
#include <string.h>

#include "enforcer/lib/match/host.h"

enum {
    ESCAPE_SIZE = 3
};

static int hex_value(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : tolower((unsigned char)digit) - 'a' + 10;
}

static bool is_escape(const char *text)
{
    return text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
}

/* Takes one byte, or one escape, from the front of `*text`. */
static uint8_t take_decoded(const char **text)
{
    const char *start = *text;
    const bool escaped = is_escape(start);
    *text += escaped ? ESCAPE_SIZE : 1;
    return escaped ? (uint8_t)(16 * hex_value(start[1]) + hex_value(start[2])) : (uint8_t)*start;
}

static bool is_one_of(uint8_t byte, const char *set)
{
    return byte != '\0' && strchr(set, byte) != NULL;
}

static bool is_plain(uint8_t byte)
{
    return byte > ' ' && byte <= '~';
}

static const char *fault_in_byte(uint8_t byte, bool escaped)
{
    if (byte < ' ' || byte == '\x7f' || (!escaped && !is_plain(byte)))
        return "the path has a control character, or a byte that should be escaped";
    return !escaped && is_one_of(byte, "%#") ? "the path has a broken escape, or a fragment" : NULL;
}

/* Overlong UTF-8 can spell a dot or a slash. */
static bool starts_overlong_character(const uint8_t *bytes)
{
    return bytes[0] == 0xc0 || bytes[0] == 0xc1 || (bytes[0] == 0xe0 && bytes[1] >> 5 == 4) ||
           (bytes[0] == 0xf0 && bytes[1] >> 4 == 8);
}

/* Decodes as often as any chain of servers could. Returns the size; a NUL follows. */
static size_t decode_fully(const char *path, char out[REQUEST_PATH_MAX])
{
    size_t size = 0;
    for (; *path != '\0'; path++) {
        out[size++] = *path;
        while (size >= ESCAPE_SIZE && is_escape(out + size - ESCAPE_SIZE)) {
            const char *escape = out + size - ESCAPE_SIZE;
            size -= ESCAPE_SIZE;
            out[size++] = (char)take_decoded(&escape);
        }
    }
    out[size] = '\0';
    return size;
}

/*
 * What could lead out of a prefix in some reading. A server may decode again, take `\` for `/`, cut
 * at `;` or at a decoded `?`, or trim a decoded space.
 */
static const char *fault_in_segments(const char *path)
{
    char decoded[REQUEST_PATH_MAX];
    const size_t size = decode_fully(path, decoded);
    if (size > 1 && is_one_of((uint8_t)decoded[1], "/\\"))
        return "the path starts with an empty segment, so the next could be read as a host";
    for (const char *at = decoded; at < decoded + size; at++) {
        if (starts_overlong_character((const uint8_t *)at))
            return "the path has an overlong character";
        if (!is_one_of((uint8_t)*at, "/\\") || at[1] != '.')
            continue;
        const uint8_t after = (uint8_t)at[1 + strspn(at + 1, ".")];
        if (after <= ' ' || is_one_of(after, "/\\;?#"))
            return "the path has a dot segment";
    }
    return NULL;
}

static bool is_at_end(const char *target)
{
    return *target == '\0' || *target == '?';
}

/* `rest` follows a decoded `%`. */
static bool is_encoded_again(const char *rest)
{
    char escape[ESCAPE_SIZE] = {'%'};
    for (size_t i = 1; i < ESCAPE_SIZE && !is_at_end(rest); i++)
        escape[i] = (char)take_decoded(&rest);
    return is_escape(escape) && is_one_of(take_decoded(&(const char *){escape}), "./\\;%");
}

#define NEEDS_WILDCARD "; only a rule that ends in `*` before that point allows it"

/* If servers could read a path in different ways from `at` on, says why. They agree on all that
 * comes before. */
static const char *ambiguity_at(const char *target, const char *at)
{
    const char *rest = at;
    const uint8_t byte = take_decoded(&rest);
    if (byte == '\\' || (byte == '/' && *at == '%'))
        return "the path has a backslash or an encoded separator" NEEDS_WILDCARD;
    if (byte == ';')
        return "the path has a `;`, at which some servers cut a segment" NEEDS_WILDCARD;
    if (byte == '/' && at > target && at[-1] == '/')
        return "the path has an empty segment" NEEDS_WILDCARD;
    if (byte == '%' && is_encoded_again(rest))
        return "the path has a dot or a separator that is encoded twice" NEEDS_WILDCARD;
    return NULL;
}

static const char *first_ambiguity(const char *target)
{
    for (const char *at = target; !is_at_end(at); (void)take_decoded(&at)) {
        const char *ambiguity = ambiguity_at(target, at);
        if (ambiguity != NULL)
            return ambiguity;
    }
    return NULL;
}

static size_t put_normal(uint8_t byte, char *out)
{
    static const char digits[] = "0123456789ABCDEF";
    if (is_plain(byte) && !is_one_of(byte, "%?#*\"")) {
        out[0] = (char)byte;
        return 1;
    }
    out[0] = '%';
    out[1] = digits[byte / 16];
    out[2] = digits[byte % 16];
    return ESCAPE_SIZE;
}

/* Returns NULL, or why no rule can allow the path. */
static const char *normalise(const char *target, char out[REQUEST_PATH_MAX])
{
    size_t size = 0;
    out[0] = '\0';
    if (*target != '/')
        return "the target is not a path";
    while (!is_at_end(target)) {
        const bool escaped = is_escape(target);
        const uint8_t byte = take_decoded(&target);
        const char *fault = size + ESCAPE_SIZE >= REQUEST_PATH_MAX ? "the path is too long"
                                                                   : fault_in_byte(byte, escaped);
        if (fault != NULL)
            return fault;
        size += put_normal(byte, out + size);
        out[size] = '\0';
    }
    return fault_in_segments(out);
}

const char *request_path_normalise(const char *target, char out[REQUEST_PATH_MAX])
{
    const char *fault = normalise(target, out);
    return fault != NULL ? fault : first_ambiguity(target);
}

/* Of the ways in which servers may read a path. */
enum coverage {
    COVERS_NONE,
    COVERS_SOME,
    COVERS_ALL,
};

/* Compares decoded bytes, so that neither side's choice of escapes matters. */
static enum coverage pattern_coverage(const char *pattern, const char *target)
{
    for (const char *at = target; strcmp(pattern, "*") != 0;) {
        if (is_at_end(at))
            return *pattern == '\0' ? COVERS_ALL : COVERS_NONE;
        if (ambiguity_at(target, at) != NULL)
            return COVERS_SOME;
        if (*pattern == '\0' || take_decoded(&pattern) != take_decoded(&at))
            return COVERS_NONE;
    }
    return COVERS_ALL;
}

static bool method_covers(const char *pattern, const char *method)
{
    return strcmp(pattern, method) == 0 ||
           (strcmp(pattern, "*") == 0 && strcmp(method, METHOD_WEBSOCKET) != 0);
}

static bool is_on_host(const struct policy *policy, const struct request_rule *rule,
                       const char *name, uint16_t port)
{
    return rule->port == port && strcmp(policy_text(policy, rule->name), name) == 0;
}

static enum coverage rule_coverage(const struct policy *policy, const struct request_rule *rule,
                                   const struct http_request *request)
{
    if (!is_on_host(policy, rule, request->name, request->port) ||
        !method_covers(policy_text(policy, rule->method), request->method))
        return COVERS_NONE;
    return pattern_coverage(policy_text(policy, rule->path), request->target);
}

bool request_rule_covers(const struct policy *policy, const struct request_rule *rule,
                         const struct http_request *request)
{
    return rule_coverage(policy, rule, request) != COVERS_NONE;
}

bool request_rule_has_budget(const struct request_rule *rule)
{
    return rule->budget.upload != 0 || rule->budget.rate != 0 || rule->budget.total != 0;
}

bool secret_rule_covers(const struct policy *policy, const struct secret_rule *rule,
                        const char *name, uint16_t port)
{
    return rule->port == port && strcmp(policy_text(policy, rule->name), name) == 0;
}

static bool has_requests(const struct policy *policy, const char *name, uint16_t port)
{
    FOR_EACH(rule, policy->requests)
        if (is_on_host(policy, rule, name, port))
            return true;
    return false;
}

static bool has_secret(const struct policy *policy, const char *name, uint16_t port)
{
    FOR_EACH(rule, policy->secrets)
        if (secret_rule_covers(policy, rule, name, port))
            return true;
    return false;
}

bool host_is_inspected(const struct policy *policy, const char *name, uint16_t port)
{
    return has_requests(policy, name, port) || has_secret(policy, name, port);
}

bool policy_inspects(const struct policy *policy)
{
    return policy->requests.count > 0 || policy->secrets.count > 0;
}

/* A whole path, then the longest prefix, then a named method. */
static size_t rule_rank(const struct policy *policy, const struct request_rule *rule)
{
    const char *path = policy_text(policy, rule->path);
    const size_t reach = strchr(path, '*') != NULL ? strlen(path) : SIZE_MAX / 4;
    return 2 * reach + (strcmp(policy_text(policy, rule->method), "*") != 0);
}

static const struct request_rule *best_rule(const struct policy *policy,
                                            const struct http_request *request, uint32_t flags)
{
    const struct request_rule *best = NULL;
    FOR_EACH(rule, policy->requests)
        if (rule->flags == flags && rule_coverage(policy, rule, request) == COVERS_ALL &&
            (best == NULL || rule_rank(policy, rule) > rule_rank(policy, best)))
            best = rule;
    return best;
}

bool method_echoes(const char *method)
{
    return strcmp(method, "TRACE") == 0 || strcmp(method, "TRACK") == 0;
}

static const char *fault_in_method(const struct policy *policy, const struct http_request *request)
{
    if (strcmp(request->method, "CONNECT") == 0)
        return "CONNECT would open a tunnel that cannot be inspected";
    if (method_echoes(request->method) && has_secret(policy, request->name, request->port))
        return "TRACE and TRACK would send the secret back";
    return NULL;
}

struct request_verdict match_request(const struct policy *policy,
                                     const struct http_request *request)
{
    const struct host_verdict host = match_name(policy, request->name, request->port);
    const bool by_connect = !has_requests(policy, request->name, request->port);
    const uint32_t needed = by_connect ? PROTOCOL_TCP | PROTOCOL_TLS : PROTOCOL_REQUESTS;
    struct request_verdict verdict = {.by_connect = by_connect, .origin = ORIGIN_BASELINE};
    if (!(host.protocols & needed)) {
        verdict.origin = host.protocols == 0 ? host.origin : ORIGIN_BASELINE;
        return verdict;
    }

    char path[REQUEST_PATH_MAX];
    if (host_is_inspected(policy, request->name, request->port))
        verdict.fault = fault_in_method(policy, request);
    if (verdict.fault == NULL && !by_connect)
        verdict.fault = normalise(request->target, path);
    if (verdict.fault != NULL)
        return verdict;

    const struct request_rule *rule = best_rule(policy, request, 0);
    if (rule == NULL)
        rule = best_rule(policy, request, RULE_ASK);
    verdict.asks = rule != NULL && (rule->flags & RULE_ASK);
    verdict.allowed = by_connect || rule != NULL;
    if (verdict.allowed)
        verdict.origin = rule != NULL ? rule->origin : host.origin;
    else
        verdict.fault = first_ambiguity(request->target);
    return verdict;
}
