/*
 * Works out which of the host's trees a run may write or ID-map. The planner has done so too, with
 * far more code, and while reading names that a workload chose. This second answer bounds the
 * first. The core calls it with the caller's rights over files, and the clean-up and the git
 * service for their own Landlock rules.
 */
#include "enforcer/lib/plan/check.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A path that does not resolve grants nothing. The planner says so, if that is a fault. */
static void add_tree(tree_list *trees, const struct mount_entry *rule, const char *written)
{
    char *path = realpath(written, NULL);
    if (path != NULL)
        *PUSH(*trees) = (struct tree){format_text("%s", written), path, rule->kind, rule->size};
}

/* The value of the parameter whose name is the first `length` bytes of `name`, or "". */
static const char *value_of(const struct launch *launch, const char *name, size_t length)
{
    const struct policy *policy = &launch->bundle.policy;
    FOR_EACH(set, launch->options.sets)
        if (strncmp(*set, name, length) == 0 && (*set)[length] == '=')
            return *set + length + 1;
    FOR_EACH(param, policy->params) {
        const char *own = policy_text(policy, param->name);
        const char *fallback = policy_text(policy, param->fallback);
        if (strncmp(fallback, "$env:", strlen("$env:")) == 0)
            fallback = getenv(fallback + strlen("$env:")) ?: "";
        if (strncmp(own, name, length) == 0 && own[length] == '\0')
            return strcmp(fallback, "cwd") == 0 ? "." : fallback;
    }
    return "";
}

/* Replaces a leading `~` or `$parameter` by its real path. The result is on the heap. */
static char *fill_in(const struct launch *launch, const char *path, bool is_rule)
{
    const size_t length = strcspn(path, "/");
    const bool is_home = path[0] == '~' && length == 1;
    if (!is_home && (path[0] != '$' || !is_rule))
        return format_text("%s", path);
    FREEING char *const value = fill_in(
        launch, is_home ? (launch->home ?: "") : value_of(launch, path + 1, length - 1), false);
    FREEING char *const root = realpath(value, NULL);
    return root == NULL ? format_text("%s", "") : format_text("%s%s", root, path + length);
}

/* A rule may have one `*`, in its last component. A star in a parameter's value is only a star. */
static void add_matches(tree_list *trees, const struct mount_entry *rule, char *written)
{
    char *head = strrchr(written, '/');
    if (head == NULL)
        return;
    *head++ = '\0';
    char *tail = head;
    strsep(&tail, "*");
    DIR *stream = tail == NULL ? NULL : opendir(*written == '\0' ? "/" : written);
    for (const struct dirent *entry; stream != NULL && (entry = readdir(stream)) != NULL;) {
        const char *name = entry->d_name;
        FREEING char *const path = format_text("%s/%s", written, name);
        if (strlen(name) >= strlen(head) + strlen(tail) && strncmp(name, head, strlen(head)) == 0 &&
            strcmp(name + strlen(name) - strlen(tail), tail) == 0 && strcmp(name, ".") != 0 &&
            strcmp(name, "..") != 0)
            add_tree(trees, rule, path);
    }
    if (stream != NULL)
        closedir(stream);
}

tree_list trees_resolve(const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    tree_list trees = {0};
    FOR_EACH(param, policy->params) {
        FREEING char *const name = format_text("$%s", policy_text(policy, param->name));
        FREEING char *const written = fill_in(launch, name, true);
        add_tree(&trees, &(struct mount_entry){.kind = PATH_READ}, written);
    }
    const char *named = launch->options.state;
    FREEING char *const state = fill_in(launch, named != NULL ? named : "~/" STATE_FOLDER, false);
    if (bundle_has_mount(&launch->bundle, PATH_KEEP, 0))
        add_tree(&trees, &(struct mount_entry){.kind = PATH_KEEP}, state);
    FOR_EACH(rule, launch->bundle.mounts) {
        if (rule->kind != PATH_WRITE && rule->kind != PATH_DRAFT && rule->kind != PATH_SOCKET)
            continue;
        FREEING char *const written = fill_in(launch, policy_text(policy, rule->path), true);
        if (strchr(policy_text(policy, rule->path), '*') != NULL)
            add_matches(&trees, rule, written);
        else
            add_tree(&trees, rule, written);
    }
    /* A workload may have made any symlink in a tree, so none carries a rule out of one. */
    FOR_EACH(tree, trees)
        FOR_EACH(outer, trees)
            if (*outer->path != '\0' && !path_within(tree->path, outer->path) &&
                (path_within(tree->written, outer->path) ||
                 path_within(tree->written, outer->written)))
                *tree->path = '\0';
    return trees;
}

bool trees_confirm_owner(const tree_list *trees, const struct step *step)
{
    FOR_EACH(tree, *trees) {
        FREEING char *const path = format_text("%s", step_source(step));
        while (*tree->path != '\0' && path_within(path, tree->path)) {
            struct stat status;
            if (lstat(path, &status) == 0 && status.st_uid == step->owner &&
                status.st_gid == step->group)
                return true;
            char *slash = strrchr(path, '/');
            slash[slash == path && slash[1] != '\0'] = '\0';
        }
    }
    return false;
}
