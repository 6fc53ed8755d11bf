/*
 * This file compares the requests to one port of one name, where either side inspects them. The
 * rules' paths and methods cut them into classes; one sample of each goes to the enforcer, with the
 * rules on its path.
 */
#include <stdlib.h>
#include <string.h>

#include "compiler/front/resolve/reach.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/diff/network/compare_network.h"

/* A path that no `request` rule can allow, and that `connect` does. */
#define AMBIGUOUS_PATH "/.."

struct request_site {
    struct host_comparer *comparer;
    const struct cell *cell;
    struct policy whole[SIDES];  /* with the rules on this host and port */
    struct policy narrow[SIDES]; /* with only those that cover the path in hand */
    struct request_rule *room[SIDES];
    struct rule_budget *budgets[SIDES];
    bool gains;
};

/* Returns the length of the longest path among them, without its `*`; 1 more for a whole path. */
static size_t narrow_to(struct request_site *site, const char *path)
{
    size_t deepest = 0;
    for (enum side side = OLD; side < SIDES; side++) {
        struct policy *narrow = &site->narrow[side];
        *narrow = site->whole[side];
        narrow->requests.items = site->room[side];
        narrow->requests.count = 0;
        for (size_t length = 1; length <= strlen(path) + 1; length++) {
            const request_rules found = requests_on_path(&site->whole[side], path, length);
            FOR_EACH(rule, found)
                site->room[side][narrow->requests.count++] = *rule;
            if (found.count > 0 && length > deepest)
                deepest = length;
        }
        /* Any one rule keeps `connect` from deciding. */
        if (narrow->requests.count == 0 && site->whole[side].requests.count > 0)
            site->room[side][narrow->requests.count++] = *site->whole[side].requests.items;
    }
    return deepest;
}

/* The bytes of a request also count against the `upload` of its connection. */
static void add_connection_uploads(const struct request_site *site, enum side side,
                                   const struct http_request *request, budget_list *list)
{
    const struct policy *policy = &site->whole[side];
    const bool asks = match_name(policy, request->name, request->port).asks;
    FOR_EACH(rule, policy->hosts)
        if (rule->budget.upload != 0 && (asks || !(rule->flags & RULE_ASK)))
            site->budgets[side][list->count++] =
                (struct rule_budget){rule->origin, {.upload = rule->budget.upload}};
}

/* A rule with `ask` counts only what was asked about. */
static void charge(struct request_site *site, const struct http_request *request,
                   const bool asks[SIDES])
{
    budget_list lists[SIDES] = {{site->budgets[OLD], 0}, {site->budgets[NEW], 0}};
    for (enum side side = OLD; side < SIDES; side++) {
        add_connection_uploads(site, side, request, &lists[side]);
        FOR_EACH(rule, site->narrow[side].requests)
            if ((asks[side] || !(rule->flags & RULE_ASK)) &&
                request_rule_covers(&site->narrow[side], rule, request))
                site->budgets[side][lists[side].count++] =
                    (struct rule_budget){rule->origin, rule->budget};
    }
    budgets_charge(site->comparer, lists[OLD], lists[NEW], "requests");
}

/* Whether a person must agree first, to the request itself or to its connection. */
static bool needs_a_yes(const struct policy *policy, const struct http_request *request,
                        const struct request_verdict *verdict)
{
    return verdict->asks || match_name(policy, request->name, request->port).asks;
}

static void compare_request(struct request_site *site, const char *method, const char *path)
{
    const struct target *target = &site->cell->sample;
    const struct http_request request = {target->name, (uint16_t)target->port_low, method, path};
    const struct request_verdict new = match_request(&site->narrow[NEW], &request);
    if (!new.allowed)
        return;
    const struct request_verdict old = match_request(&site->narrow[OLD], &request);
    const bool drops_question = old.allowed && needs_a_yes(&site->narrow[OLD], &request, &old) &&
                                !needs_a_yes(&site->narrow[NEW], &request, &new);
    /* A yes to a connection covers every request in it, and so more than a yes to one request. */
    const bool widens_question = old.asks && new.by_connect;
    if (old.allowed && !drops_question && !widens_question) {
        charge(site, &request, (const bool[]){old.asks, new.asks});
        return;
    }

    site->gains = true;
    struct pass *pass = site->comparer->pass;
    struct finding finding = {.old_rule = old.origin, .new_rule = new.origin};
    if (!claim_blame(site->comparer, site->cell, &finding))
        return;
    finding.witness = witness_of(pass->arena, "request", method,
                                 url_format(pass->arena, target->name, request.port, path));
    if (!host_is_inspected(&site->narrow[NEW], request.name, request.port))
        finding.note = "the wider side does not inspect this host, and lets every request through";
    else if (drops_question)
        finding.note = NOTE_UNASKED;
    pass_add(pass, finding);
}

static bool names_method(const struct request_site *site, const char *method)
{
    for (enum side side = OLD; side < SIDES; side++)
        FOR_EACH(rule, site->narrow[side].requests)
            if (strcmp(policy_text(&site->narrow[side], rule->method), method) == 0)
                return true;
    return false;
}

/* One that only `*` covers. */
static const char *unnamed_method(const struct request_site *site)
{
    static const char *const usual[] = {"GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS"};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (!names_method(site, usual[i]))
            return usual[i];
    char *method = arena_format(site->comparer->pass->arena, "OTHER");
    for (size_t number = 1; names_method(site, method); number++)
        for (size_t i = 0, rest = number; method[i] != '\0'; i++, rest /= 26)
            method[i] = (char)('A' + rest % 26);
    return method;
}

static void compare_on_path(struct request_site *site, const char *path)
{
    static const char *const special[] = {METHOD_WEBSOCKET, "TRACE", "CONNECT"};
    compare_request(site, unnamed_method(site), path);
    for (enum side side = OLD; side < SIDES; side++)
        FOR_EACH(rule, site->narrow[side].requests) {
            const char *method = policy_text(&site->narrow[side], rule->method);
            if (strcmp(method, "*") != 0)
                compare_request(site, method, path);
        }
    for (size_t i = 0; i < COUNT_OF(special); i++)
        compare_request(site, special[i], path);
}

/* Narrows to a path that starts with `prefix` and that no deeper rule covers; or returns NULL. */
static const char *narrow_to_rest(struct request_site *site, const char *prefix)
{
    static const char *const words[] = {"other", "x", "y", "z", "q", "_", "-", "~", "0", "Z"};
    enum {
        ROUNDS = 10
    };
    struct arena *arena = site->comparer->pass->arena;
    for (size_t i = 0; i < ROUNDS * COUNT_OF(words); i++) {
        const size_t round = i / COUNT_OF(words);
        const char *path =
            arena_format(arena, "%s%s%.0zu", prefix, words[i % COUNT_OF(words)], round);
        if (narrow_to(site, path) <= strlen(prefix))
            return path;
    }
    return NULL;
}

/* Takes the class of a rule's path: that path itself, or what only its `*` covers. */
static void compare_class(struct request_site *site, const char *pattern, origin_id new_rule)
{
    struct pass *pass = site->comparer->pass;
    const size_t length = strcspn(pattern, "*");
    const char *path = pattern;
    if (pattern[length] == '*')
        path = narrow_to_rest(site, arena_copy(pass->arena, pattern, length));
    else
        (void)narrow_to(site, path);
    if (path != NULL) {
        compare_on_path(site, path);
        return;
    }
    const struct target *target = &site->cell->sample;
    const char *url = url_format(pass->arena, target->name, target->port_low, pattern);
    pass_add(pass, (struct finding){.effect = EFFECT_UNPROVEN,
                                    .subject = arena_format(pass->arena, "requests to %s", url),
                                    .note = "deeper rules cover every path that was tried",
                                    .new_rule = new_rule});
}

bool compare_requests(struct host_comparer *comparer, const struct cell *cell)
{
    struct arena *arena = comparer->pass->arena;
    struct request_site site = {.comparer = comparer, .cell = cell};
    for (enum side side = OLD; side < SIDES; side++) {
        site.whole[side] = cell_policy(comparer->pass, cell, side);
        const size_t count = site.whole[side].requests.count + 1;
        site.room[side] = arena_alloc(arena, count, sizeof(struct request_rule));
        site.budgets[side] =
            arena_alloc(arena, count + cell->counts[side], sizeof(struct rule_budget));
    }

    for (enum side side = SIDES; side-- > OLD;) {
        const struct policy *policy = &site.whole[side];
        const char *last = "";
        FOR_EACH(rule, policy->requests) {
            const char *pattern = policy_text(policy, rule->path);
            if (strcmp(pattern, last) != 0)
                compare_class(&site, pattern, side == NEW ? rule->origin : ORIGIN_BASELINE);
            last = pattern;
        }
    }
    if (site.whole[NEW].requests.count == 0) {
        compare_class(&site, "/*", ORIGIN_BASELINE);
        compare_class(&site, AMBIGUOUS_PATH, ORIGIN_BASELINE);
    }
    return site.gains;
}

/* The requests that carry a secret are all those to its host, and are compared as such. */
void compare_secrets(struct pass *pass)
{
    FOR_EACH(rule, pass->new->secrets) {
        const char *variable = policy_text(pass->new, rule->variable);
        const char *name = policy_text(pass->new, rule->name);
        const uint16_t port = (uint16_t)rule->port;
        if (secret_source(pass->old, variable, name, port) != ORIGIN_BASELINE ||
            name_reach(pass->new, name, port).protocols == 0)
            continue;
        struct finding finding = {.new_rule = rule->origin};
        finding.witness = witness_of(pass->arena, "secret", variable, "for");
        *APPEND(pass->arena, finding.witness.words) =
            arena_format(pass->arena, "%s:%u", name, rule->port);
        pass_add(pass, finding);
    }
}
