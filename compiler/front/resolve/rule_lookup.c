/*
 * This file finds rules in a merged policy by binary search, in the order that merge.c gave each
 * table.
 */
#include "compiler/front/resolve/rule_lookup.h"

#include <string.h>

#include "compiler/base/order.h"
#include "compiler/base/text.h"
#include "compiler/front/values/path_syntax.h"

struct key {
    const struct policy *policy;
    const char *text;
    size_t length; /* of the part of `text` that counts */
    uint32_t number;
};

typedef int key_order(const struct key *key, const void *record);

/* How many records have an order below `bound`: with 0, those before the key. */
static size_t count_below(const void *items, size_t count, size_t size, key_order *order,
                          const struct key *key, int bound)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (order(key, (const char *)items + middle * size) < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first record that is not less than the key, or NULL. */
static const void *lower_bound(const void *items, size_t count, size_t size, key_order *order,
                               const struct key *key)
{
    const size_t first = count_below(items, count, size, order, key, 0);
    return first < count ? (const char *)items + first * size : NULL;
}

static const void *find(const void *items, size_t count, size_t size, key_order *order,
                        const struct key *key)
{
    const void *record = lower_bound(items, count, size, order, key);
    return record != NULL && order(key, record) == 0 ? record : NULL;
}

#define IN(table) (table).items, (table).count, sizeof(*(table).items)

static int text_order(const struct key *key, text_id id)
{
    const char *text = policy_text(key->policy, id);
    const int order = strncmp(text, key->text, key->length);
    return order != 0 ? order : text[key->length] != '\0';
}

static int path_order(const struct key *key, const void *record)
{
    return text_order(key, ((const struct path_rule *)record)->path);
}

static int host_order(const struct key *key, const void *record)
{
    const struct host_rule *rule = record;
    return FIRST_ORDER(ORDER(rule->kind, key->number), text_order(key, rule->name));
}

static int request_host_order(const struct key *key, const void *record)
{
    const struct request_rule *rule = record;
    return FIRST_ORDER(text_order(key, rule->name), ORDER(rule->port, key->number));
}

static int request_path_order(const struct key *key, const void *record)
{
    const char *path = policy_text(key->policy, ((const struct request_rule *)record)->path);
    const int order = strncmp(path, key->text, key->length);
    return order != 0 || key->text[key->length - 1] == '\0' ? order
                                                            : strcmp(path + key->length, "*");
}

static int secret_order(const struct key *key, const void *record)
{
    return text_order(key, ((const struct secret_rule *)record)->variable);
}

static int variable_order(const struct key *key, const void *record)
{
    return text_order(key, ((const struct variable *)record)->name);
}

static int param_order(const struct key *key, const void *record)
{
    return text_order(key, ((const struct param *)record)->name);
}

static int listen_order(const struct key *key, const void *record)
{
    return ORDER(((const struct listen_rule *)record)->port, key->number);
}

unsigned kinds_where(bool (*holds)(uint32_t kind))
{
    unsigned kinds = 0;
    for (uint32_t kind = 0; kind < MOUNT_KINDS; kind++)
        kinds |= holds(kind) ? 1U << kind : 0;
    return kinds;
}

static const struct path_rule *rule_on_key(const struct key *key, unsigned kinds)
{
    const struct policy *policy = key->policy;
    const struct path_rule *rule = find(IN(policy->paths), path_order, key);
    for (; rule != NULL && rule < policy->paths.items + policy->paths.count; rule++) {
        if (path_order(key, rule) != 0)
            break;
        if (kinds & 1U << rule->kind)
            return rule;
    }
    return NULL;
}

const char *origin_rule(const struct policy *policy, origin_id origin)
{
    return origin == ORIGIN_BASELINE ? "" : policy_text(policy, policy->origins.items[origin].rule);
}

bool origin_is_standard(const struct policy *policy, origin_id origin)
{
    const char *file = policy_text(policy, policy->origins.items[origin].file);
    return has_prefix(file, "std/") && !has_suffix(file, ".ambit");
}

const struct path_rule *rule_on_path(const struct policy *policy, const char *path, unsigned kinds)
{
    return rule_on_key(&(struct key){policy, path, strlen(path), 0}, kinds);
}

const struct path_rule *rule_over_path(const struct policy *policy, const char *path,
                                       unsigned kinds)
{
    for (size_t length = strlen(path); length > 0; length = path_parent_length(path, length)) {
        const struct path_rule *rule = rule_on_key(&(struct key){policy, path, length, 0}, kinds);
        if (rule != NULL)
            return rule;
    }
    return NULL;
}

const struct path_rule *rule_starting_with(const struct policy *policy, const char *path,
                                           size_t length)
{
    const struct path_rule *rule =
        lower_bound(IN(policy->paths), path_order, &(struct key){policy, path, length, 0});
    return rule != NULL && strncmp(policy_text(policy, rule->path), path, length) == 0 ? rule
                                                                                       : NULL;
}

const struct host_rule *first_rule_on_name(const struct policy *policy, enum host_kind kind,
                                           const char *name)
{
    return find(IN(policy->hosts), host_order, &(struct key){policy, name, strlen(name), kind});
}

const struct host_rule *next_rule_on_name(const struct policy *policy, const struct host_rule *rule)
{
    const char *name = policy_text(policy, rule->name);
    const struct key key = {policy, name, strlen(name), rule->kind};
    const struct host_rule *next = rule + 1;
    return next < policy->hosts.items + policy->hosts.count && host_order(&key, next) == 0 ? next
                                                                                           : NULL;
}

static request_rules requests_on_key(const struct key *key, key_order *order)
{
    const request_rules all = key->policy->requests;
    const size_t first = count_below(IN(all), order, key, 0);
    if (first == all.count || order(key, &all.items[first]) != 0)
        return (request_rules){0};
    return (request_rules){&all.items[first], count_below(IN(all), order, key, 1) - first};
}

request_rules requests_on_host(const struct policy *policy, const char *name, uint32_t port)
{
    return requests_on_key(&(struct key){policy, name, strlen(name), port}, request_host_order);
}

request_rules requests_on_path(const struct policy *site, const char *path, size_t length)
{
    return requests_on_key(&(struct key){site, path, length, 0}, request_path_order);
}

secret_rules secrets_named(const struct policy *policy, const char *variable)
{
    const struct key key = {policy, variable, strlen(variable), 0};
    const size_t first = count_below(IN(policy->secrets), secret_order, &key, 0);
    const size_t end = count_below(IN(policy->secrets), secret_order, &key, 1);
    return (secret_rules){first < end ? &policy->secrets.items[first] : NULL, end - first};
}

const struct variable *variable_named(const struct policy *policy, const char *name)
{
    return find(IN(policy->variables), variable_order,
                &(struct key){policy, name, strlen(name), 0});
}

const struct param *param_named(const struct policy *policy, const char *name)
{
    return find(IN(policy->params), param_order, &(struct key){policy, name, strlen(name), 0});
}

const struct listen_rule *listen_from(const struct policy *policy, uint32_t port)
{
    return lower_bound(IN(policy->listens), listen_order, &(struct key){.number = port});
}

bool listen_starts_rule(const struct policy *policy, const struct listen_rule *rule)
{
    return rule == policy->listens.items || rule[-1].origin != rule->origin;
}
