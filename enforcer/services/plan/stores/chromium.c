/*
 * This file generates a managed policy for Chromium. Chromium sends a decoy Encrypted Client Hello,
 * which the gate must refuse, and reads no bundle of authorities. It has no flag for either. So the
 * sandbox gets one more file among the browser's managed policies, which turns the decoy off and
 * adds the run's authority. The gate's checks do not rest on that file: a browser that ignores it
 * is only refused. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/authorities.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/stores/stores.h"

#define MANAGED "policies/managed"
#define FILE_NAME "zz-ambit.json" /* where files disagree, the last name wins */

static bool checks_tls_names(const struct policy *policy)
{
    FOR_EACH(rule, policy->hosts)
        if (rule->protocols == PROTOCOL_TLS && !(rule->flags & RULE_ECH))
            return true;
    return false;
}

static json_t *authority_list(const char *text)
{
    json_t *list = json_array();
    for (struct certificate certificate; certificate_next(&text, &certificate);) {
        FREEING char *const digits = certificate_base64(&certificate);
        if (!certificate.has_trust_settings)
            json_array_append_new(list, json_string(digits));
        free(certificate.der);
    }
    return list;
}

/* The list of authorities is merged with any that the host's own files give. */
static char *policy_file(const struct stores *stores)
{
    json_t *settings =
        stores->authority == NULL
            ? json_object()
            : json_pack("{so s[s]}", "CACertificates", authority_list(stores->additions),
                        "PolicyListMultipleSourceMergeList", "CACertificates");
    if (checks_tls_names(&stores->view->roots.launch->bundle.policy))
        json_object_set_new(settings, "EncryptedClientHelloEnabled", json_false());
    char *text = json_dumps(settings, JSON_INDENT(2));
    json_decref(settings);
    if (text == NULL)
        fail("out of memory");
    return text;
}

static bool is_named(const struct policy *policy, const char *directory)
{
    FOR_EACH(rule, policy->paths)
        if (rule->kind == PATH_READ && strcmp(policy_text(policy, rule->path), directory) == 0)
            return true;
    return false;
}

static bool may_run_a_browser(const struct view *view)
{
    FOR_EACH(grant, view->grants)
        if (grant->entry.kind == PATH_RUN && strstr(grant->path, "chrom") != NULL)
            return true;
    return view->grants.run_any != NULL;
}

static void show_again(struct stores *stores, const struct grant *tree,
                       const struct resolved_path *directory, const char *name)
{
    const struct resolved_path resolved = walk(directory, name);
    struct grant grant = *tree;
    grant.path = pool_join(directory->path, name, strlen(name));
    grant.mode = resolved.mode;
    for (const struct followed_link *link = resolved.links; link != NULL; link = link->earlier)
        if (strcmp(link->path, grant.path) == 0)
            grant = (struct grant){.path = grant.path,
                                   .entry = {.origin = tree->entry.origin, .kind = MOUNT_LINK},
                                   .text = link->target,
                                   .mode = S_IFLNK};
    if (S_ISLNK(grant.mode) ||
        (resolved.error == 0 && (S_ISREG(resolved.mode) || S_ISDIR(resolved.mode))))
        *PUSH(stores->grants) = grant;
}

/*
 * No file can be added to a directory of the host's. So an empty one takes its place, and each of
 * its entries is granted again, with the rights that it had. Returns false if it is not read-only.
 */
static bool make_room(struct stores *stores, const struct resolved_path *directory)
{
    const struct path_verdict verdict = match_path(&stores->view->grants, directory->path);
    const mode_t open_to_all = S_IROTH | S_IXOTH;
    if (!verdict.readable || verdict.tree->entry.kind != PATH_READ ||
        (directory->mode & open_to_all) != open_to_all)
        return false;
    DIR *entries = opendir(directory->path);
    if (entries == NULL)
        return false;
    *PUSH(stores->grants) =
        (struct grant){.path = directory->path, .entry = {.kind = MOUNT_EMPTY}, .mode = S_IFDIR};
    for (const struct dirent *entry; (errno = 0, entry = readdir(entries)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            strcmp(entry->d_name, FILE_NAME) != 0)
            show_again(stores, verdict.tree, directory, entry->d_name);
    if (errno != 0) /* the browser would run without some of the host's policies */
        fail("cannot list %s: %m", directory->path);
    closedir(entries);
    return true;
}

static void add_for_browser(struct stores *stores, const char *settings)
{
    const struct view *view = stores->view;
    const bool named = is_named(&view->roots.launch->bundle.policy, settings);
    if (!named && !may_run_a_browser(view))
        return;
    const struct resolved_path top = roots_walk_rule(&view->roots, settings);
    const struct resolved_path managed =
        roots_walk_rule(&view->roots, pool_join(settings, MANAGED, strlen(MANAGED)));
    if (managed.dangling || match_path(&view->grants, managed.path).hide != NULL)
        return;

    if (top.error == 0) {
        struct resolved_path nearest = managed;
        while (nearest.error != 0)
            nearest = walk(NULL, parent_of(nearest.path));
        if ((managed.error != 0 && !path_within(nearest.path, top.path)) ||
            !make_room(stores, &nearest))
            return;
    } else if (!named || match_path(&view->grants, managed.path).tree != NULL) {
        return;
    }
    FREEING char *const text = policy_file(stores);
    stores_add_file(stores, pool_join(managed.path, FILE_NAME, strlen(FILE_NAME)), text,
                    strlen(text), NULL);
}

void stores_add_chromium(struct stores *stores)
{
    static const char *const settings[] = {"/etc/chromium", "/etc/opt/chrome",
                                           "/etc/opt/chrome_for_testing"};
    if (stores->authority == NULL && !checks_tls_names(&stores->view->roots.launch->bundle.policy))
        return;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        add_for_browser(stores, settings[i]);
}
