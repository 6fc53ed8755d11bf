/*
 * This file generates the trust stores in PEM, and the variables that name them. The planner calls
 * it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/stores/stores.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/host/authorities.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/pool.h"

#define AUTHORITY_FILE STORE_DIRECTORY "/ca.pem"
#define ADDITIONS_FILE STORE_DIRECTORY "/ca-extra.pem"
#define BUNDLE_FILE STORE_DIRECTORY "/ca-bundle.pem"
#define PEM_BEGIN "-----BEGIN"

void stores_add_file(struct stores *stores, const char *path, const void *bytes, size_t size,
                     const struct resolved_path *replaced)
{
    *PUSH(stores->grants) = (struct grant){
        .path = path,
        .entry = {.kind = MOUNT_GENERATED, .access = RIGHT_READ_FILE, .size = size},
        .text = pool_copy(bytes, size),
        .mode = replaced != NULL ? S_IFREG : 0,
    };
}

static bool is_shown(const struct view *view, const struct resolved_path *resolved)
{
    if (resolved->error != 0)
        return false;
    const struct path_verdict verdict = match_path(&view->grants, resolved->path);
    return verdict.readable && shows_host(&verdict);
}

bool stores_may_replace(const struct stores *stores, const struct resolved_path *resolved)
{
    if (!is_shown(stores->view, resolved) || !S_ISREG(resolved->mode))
        return false;
    FOR_EACH(grant, stores->grants)
        if (strcmp(grant->path, resolved->path) == 0)
            return false;
    return true;
}

static const char *add_text(struct stores *stores, const char *path, const char *text)
{
    stores_add_file(stores, path, text, strlen(text), NULL);
    return path;
}

/*
 * Adds those certificates that neither `system` nor `*added` has. `text` is from `authorities_at`,
 * so it holds only whole certificates, and each can be compared without being decoded again.
 */
static void add_unknown(char **added, const char *system, const char *text)
{
    while (*text != '\0') {
        const char *next = strstr(text + 1, PEM_BEGIN);
        next = next != NULL ? next : strchr(text, '\0');
        FREEING char *const pem = format_text("%.*s", (int)(next - text), text);
        if (strstr(system, pem) == NULL && strstr(*added, pem) == NULL)
            pem_append(added, pem);
        text = next;
    }
}

/* An image has its own authorities, so the launcher's join them only if an `env` rule says so. */
static const char *launchers_path(const struct policy *policy,
                                  const struct trust_variable *variable)
{
    if (policy_image(policy) != NULL && trust_variable_rule(policy, variable) == NULL)
        return NULL;
    return trust_variable_path(policy, variable);
}

static char *systems_authorities(const struct roots *roots)
{
    if (roots_image(roots) == NULL)
        return authorities_of_system();
    for (const char *const *path = authority_bundles; *path != NULL; path++) {
        const char *fault = NULL;
        const struct resolved_path resolved = roots_walk_rule(roots, *path);
        char *text = S_ISREG(resolved.mode) ? authorities_at(resolved.path, &fault) : NULL;
        if (text != NULL && fault == NULL)
            return text;
        free(text);
    }
    return allocate(1);
}

/* With no host inspected, a file that cannot be used is as useless inside as it is outside. */
static char *launchers_authorities(const struct stores *stores, const char *system)
{
    const struct view *view = stores->view;
    char *added = allocate(1);
    /* The variables mostly name one large file, which is slow to decode. */
    const char *last_path = "";
    const char *last_fault = NULL;
    FREEING char *text = allocate(1);
    for (size_t i = 0; i < TRUST_VARIABLES; i++) {
        const char *path = launchers_path(&view->roots.launch->bundle.policy, &trust_variables[i]);
        if (path == NULL)
            continue;
        const struct resolved_path resolved = roots_walk_argument(&view->roots, path);
        const bool hidden =
            resolved.error == 0 && match_path(&view->grants, resolved.path).hide != NULL;
        if (!hidden && strcmp(path, last_path) != 0) {
            free(text);
            text = authorities_at(path, &last_fault);
            last_path = path;
        }
        const char *fault = hidden ? "the policy hides it" : last_fault;
        if (fault == NULL) /* Node has a list of its own, and never reads the system's */
            add_unknown(&added, trust_variables[i].adds ? "" : system, text);
        else if (stores->authority != NULL)
            notice("the sandbox does not get the authorities of %s, %s: %s",
                   trust_variables[i].name, path, fault);
    }
    return added;
}

static void replace_system_bundles(struct stores *stores)
{
    for (const char *const *path = authority_bundles; *path != NULL; path++) {
        const struct resolved_path resolved = roots_walk_rule(&stores->view->roots, *path);
        if (stores_may_replace(stores, &resolved))
            stores_add_file(stores, resolved.path, stores->bundle, strlen(stores->bundle),
                            &resolved);
    }
}

/* `setenv` chose the authorities, so the variable names a copy of them with the run's in front. */
static const char *extend_chosen(struct stores *stores, const char *name, const char *chosen)
{
    const struct resolved_path resolved =
        (chosen[0] == '/' ? roots_walk_inside : roots_walk_argument)(&stores->view->roots, chosen);
    const char *fault = NULL;
    if (stores->authority == NULL || !is_shown(stores->view, &resolved))
        return NULL;
    FREEING char *const text = authorities_at(resolved.path, &fault);
    if (fault != NULL)
        return NULL;
    FREEING char *const joined = format_text("%s%s", stores->authority, text);
    FREEING char *const path = format_text(STORE_DIRECTORY "/%s.pem", name);
    return add_text(stores, pool_text(path), joined);
}

/* NULL leaves the variable to the policy. */
static const char *value_for(struct stores *stores, const struct trust_variable *variable,
                             const char *additions_file)
{
    const struct roots *roots = &stores->view->roots;
    const struct policy *policy = &roots->launch->bundle.policy;
    const struct variable *rule = trust_variable_rule(policy, variable);
    if (rule != NULL && rule->kind == VARIABLE_SET)
        return extend_chosen(stores, variable->name,
                             roots_expand(roots, policy_text(policy, rule->value)));
    if (stores->authority == NULL) {
        const char *path = launchers_path(policy, variable);
        if (path == NULL)
            return NULL;
        const struct resolved_path resolved = roots_walk_argument(roots, path);
        if (rule != NULL && is_shown(stores->view, &resolved) &&
            roots_move(roots, resolved.path) == NULL)
            return NULL;
    }
    return variable->adds ? additions_file : BUNDLE_FILE;
}

static bool launcher_names_authorities(const struct policy *policy)
{
    for (size_t i = 0; i < TRUST_VARIABLES; i++)
        if (launchers_path(policy, &trust_variables[i]) != NULL)
            return true;
    return false;
}

static void add_pem_stores(struct stores *stores, struct view *view)
{
    FREEING char *const system = systems_authorities(&view->roots);
    FREEING char *const launchers = launchers_authorities(stores, system);
    FREEING char *text =
        format_text("%s%s", stores->authority != NULL ? stores->authority : "", launchers);
    if (*text == '\0')
        return;
    stores->additions = pool_text(text);
    pem_append(&text, system);
    stores->bundle = pool_text(text);

    add_text(stores, BUNDLE_FILE, stores->bundle);
    const char *additions_file =
        *launchers != '\0' ? add_text(stores, ADDITIONS_FILE, stores->additions) : AUTHORITY_FILE;
    const char **values = pool_alloc(TRUST_VARIABLES * sizeof(*values));
    for (size_t i = 0; i < TRUST_VARIABLES; i++)
        values[i] = value_for(stores, &trust_variables[i], additions_file);
    view->trust = values;
}

grant_list stores_plan(struct view *view)
{
    const struct launch *launch = view->roots.launch;
    struct stores stores = {.view = view};
    if (launch->issued != NULL)
        stores.authority = strstr(launch->issued, PEM_BEGIN);
    if (stores.authority != NULL ||
        ((launch->gated || launch->direct) && launcher_names_authorities(&launch->bundle.policy)))
        add_pem_stores(&stores, view);
    if (stores.authority != NULL) {
        add_text(&stores, AUTHORITY_FILE, stores.authority);
        replace_system_bundles(&stores);
        stores_add_java(&stores);
    }
    if (launch->gated)
        stores_add_chromium(&stores);
    return stores.grants;
}
