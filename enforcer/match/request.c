#include "enforcer/match/request.h"

#include <ctype.h>
#include <string.h>

#include "enforcer/match/host.h"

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
    if (byte == '\\' || (escaped && byte == '/'))
        return "the path has a backslash or an encoded separator";
    if (byte == ';')
        return "the path has a `;`, at which some servers cut a segment";
    return !escaped && is_one_of(byte, "%#") ? "the path has a broken escape, or a fragment" : NULL;
}

/* Overlong UTF-8 can spell a dot or a slash. */
static bool has_overlong_character(const char *path)
{
    static const char *const starts[] = {"%C0", "%C1", "%E0%8", "%E0%9", "%F0%8"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strstr(path, starts[i]) != NULL)
            return true;
    return false;
}

/* A server behind another may decode again, cut at a decoded `?`, or trim a decoded space. */
static const char *fault_in_segments(const char *path)
{
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/')) {
        const char *rest = slash + 1 + strspn(slash + 1, ".");
        if (slash[1] == '/')
            return "the path has an empty segment";
        if (rest > slash + 1 && (*rest == '\0' || is_one_of(take_decoded(&rest), "/ ?#")))
            return "the path has a dot segment";
    }
    for (const char *sign = strstr(path, "%25"); sign != NULL; sign = strstr(sign + 1, "%25")) {
        const char *digits = sign + ESCAPE_SIZE;
        if (isxdigit((unsigned char)digits[0]) && isxdigit((unsigned char)digits[1]) &&
            is_one_of((uint8_t)(16 * hex_value(digits[0]) + hex_value(digits[1])), "./\\;%"))
            return "the path has a dot or a separator that is encoded twice";
    }
    return has_overlong_character(path) ? "the path has an overlong character" : NULL;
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

const char *request_path_normalise(const char *target, char out[REQUEST_PATH_MAX])
{
    size_t size = 0;
    out[0] = '\0';
    if (*target != '/')
        return "the target is not a path";
    while (*target != '\0' && *target != '?') {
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

/* Compares decoded bytes, so that neither side's choice of escapes matters. */
static bool pattern_covers(const char *pattern, const char *target)
{
    while (strcmp(pattern, "*") != 0) {
        const bool target_ended = *target == '\0' || *target == '?';
        if (*pattern == '\0' || target_ended)
            return *pattern == '\0' && target_ended;
        if (take_decoded(&pattern) != take_decoded(&target))
            return false;
    }
    return true;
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

bool request_rule_covers(const struct policy *policy, const struct request_rule *rule,
                         const struct http_request *request)
{
    return is_on_host(policy, rule, request->name, request->port) &&
           method_covers(policy_text(policy, rule->method), request->method) &&
           pattern_covers(policy_text(policy, rule->path), request->target);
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
                                            const struct http_request *request)
{
    const struct request_rule *best = NULL;
    FOR_EACH(rule, policy->requests)
        if (request_rule_covers(policy, rule, request) &&
            (best == NULL || rule_rank(policy, rule) > rule_rank(policy, best)))
            best = rule;
    return best;
}

static const char *fault_in_method(const struct policy *policy, const struct http_request *request)
{
    if (strcmp(request->method, "CONNECT") == 0)
        return "CONNECT would open a tunnel that cannot be inspected";
    if (strcmp(request->method, "TRACE") == 0 && has_secret(policy, request->name, request->port))
        return "TRACE would send the secret back";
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
        verdict.fault = request_path_normalise(request->target, path);
    if (verdict.fault != NULL)
        return verdict;

    const struct request_rule *rule = best_rule(policy, request);
    verdict.allowed = by_connect || rule != NULL;
    if (verdict.allowed)
        verdict.origin = rule != NULL ? rule->origin : host.origin;
    return verdict;
}
