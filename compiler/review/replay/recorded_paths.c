/* This file builds the grants that hold whether or not a file exists, and matches paths to them. */
#include "compiler/review/replay/recorded_paths.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_KNOWN = 20000,
    SCRIPT_HEAD_SIZE = 256
};

struct known_path {
    struct path_verdict verdict;
    bool was_read;
    const char *interpreter;
};

typedef TABLE(struct grant) grant_table;

static const char *joined(struct arena *arena, const char *directory, const char *rest)
{
    if (*rest == '\0')
        return directory;
    const size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    char *path = arena_alloc(arena, length + strlen(rest) + 2, 1);
    *(char *)mempcpy(path, directory, length) = '/';
    memcpy(path + length + 1, rest, strlen(rest) + 1);
    return path;
}

static void add_beneath(struct recorded_paths *paths, grant_table *grants,
                        const struct mount_entry *entry, const char *root, const char *rest)
{
    struct arena *arena = paths->host_view->arena;
    if (strchr(rest, '*') != NULL)
        *APPEND(arena, paths->wildcards) =
            (struct wildcard_rule){{.root = root, .rest = rest}, entry};
    else
        *APPEND(arena, *grants) =
            (struct grant){.path = joined(arena, root, rest), .entry = *entry};
}

/* The planner leaves out what is missing here. These grants stand for it, by the rule's words. */
static void add_rule(struct recorded_paths *paths, grant_table *grants,
                     const struct mount_entry *entry)
{
    struct arena *arena = paths->host_view->arena;
    const struct view *view = &paths->host_view->view;
    const char *rest = policy_text(paths->host_view->policy, entry->path);
    if (is_command_name(rest)) {
        FOR_EACH(directory, view->search)
            *APPEND(arena, *grants) =
                (struct grant){.path = joined(arena, directory->path, rest), .entry = *entry};
        return;
    }
    if (kind_is_denial(entry->kind) && rest[0] == '/' && roots_image(&view->roots) != NULL) {
        add_beneath(paths, grants, entry, "/", rest + 1);
        add_beneath(paths, grants, entry, roots_image(&view->roots), rest + 1);
        return;
    }
    const char *root = roots_start_rule(&view->roots, rest, &rest).path;
    add_beneath(paths, grants, entry, root, rest);
}

static struct grants sorted(grant_table grants, const struct setting *run_any)
{
    if (grants.count > 0)
        qsort((void *)grants.items, grants.count, sizeof(*grants.items), grant_compare);
    return (struct grants){grants.items, grants.count, run_any};
}

struct recorded_paths recorded_paths_open(struct host_view *host_view)
{
    struct arena *arena = host_view->arena;
    struct recorded_paths paths = {.host_view = host_view, .index = json_object()};
    FOR_EACH(param, host_view->policy->params) {
        const char *name = policy_text(host_view->policy, param->name);
        const char *under = policy_text(host_view->policy, param->under);
        *APPEND(arena, host_view->launch.options.sets) =
            arena_format(arena, "%s=%.*s/$%s", name, (int)strcspn(under, "\n"), under, name);
    }
    const struct view *view = host_view_resolve(host_view);
    grant_table grants = {0};
    FOR_EACH(grant, view->grants)
        if (grant->entry.origin != ORIGIN_BASELINE || !kind_is_denial(grant->entry.kind))
            *APPEND(arena, grants) = *grant; /* but not the protection of this very policy */
    FOR_EACH(entry, host_view->bundle->mounts)
        if (kind_is_rule(entry->kind) && entry->kind != PATH_CHECKOUT)
            add_rule(&paths, &grants, entry);
    paths.grants = sorted(grants, view->grants.run_any);
    return paths;
}

void recorded_paths_trim(struct recorded_paths *paths)
{
    if (paths->known.count < MOST_KNOWN)
        return;
    json_object_clear(paths->index);
    arena_free(&paths->cache);
    paths->known.count = 0;
}

void recorded_paths_close(struct recorded_paths *paths)
{
    json_decref(paths->index);
    arena_free(&paths->cache);
}

static bool is_covered(struct protected_pattern pattern, const char *path)
{
    static const struct view no_grants;
    FREEING char *const rule =
        path_within(path, pattern.root)
            ? protected_changes_rule(&(struct protected_changes){&no_grants, {&pattern, 1}}, path,
                                     false, false)
            : NULL;
    return rule != NULL;
}

/* The highest directory above the path, or the path itself, that the pattern still names. */
static const char *named_part(struct arena *arena, struct protected_pattern pattern,
                              const char *path)
{
    char *part = arena_copy(arena, path, strlen(path));
    for (char *slash; (slash = strrchr(part, '/')) != NULL && slash != part;) {
        *slash = '\0';
        if (!is_covered(pattern, part)) {
            *slash = '/';
            break;
        }
    }
    return part;
}

static struct path_verdict decide(struct recorded_paths *paths, const char *path)
{
    grant_table grants = {0};
    FOR_EACH(rule, paths->wildcards)
        if (is_covered(rule->pattern, path))
            *APPEND(&paths->cache, grants) = (struct grant){
                .path = named_part(&paths->cache, rule->pattern, path), .entry = *rule->entry};
    if (grants.count == 0)
        return match_path(&paths->grants, path);
    FOR_EACH(grant, paths->grants)
        if (path_within(path, grant->path))
            *APPEND(&paths->cache, grants) = *grant;
    const struct grants all = sorted(grants, paths->grants.run_any);
    return match_path(&all, path);
}

static struct known_path *look_up(struct recorded_paths *paths, const char *path)
{
    const json_t *place = json_object_get(paths->index, path);
    if (place != NULL)
        return (struct known_path *)&paths->known.items[json_integer_value(place)];
    json_object_set_new_nocheck(paths->index, path, json_integer((json_int_t)paths->known.count));
    struct known_path *known = APPEND(&paths->cache, paths->known);
    known->verdict = decide(paths, path);
    return known;
}

void run_roots_add(struct run_roots *roots, const struct recorded_paths *paths,
                   const struct param *param, const char *path)
{
    const struct policy *policy = paths->host_view->policy;
    const struct roots *own = &paths->host_view->view.roots;
    if (*path == '/')
        *PUSH(roots->list) = (struct run_root){
            format_text("%s", path),
            param == NULL ? own->home.path : own->params[param - policy->params.items].path,
            param == NULL ? NULL : policy_text(policy, param->name)};
}

void run_roots_free(struct run_roots *roots)
{
    FOR_EACH(root, roots->list)
        free(root->recorded);
    free(roots->list.items);
    *roots = (struct run_roots){0};
}

static const char *rest_beneath(const struct run_root *root, const char *path)
{
    const char *rest = path + strlen(root->recorded);
    return rest + (*rest == '/');
}

const char *path_in_view(struct arena *arena, const struct run_root *root, const char *path)
{
    return path_within(path, root->recorded)
               ? joined(arena, root->in_view, rest_beneath(root, path))
               : NULL;
}

const char *path_from_root(struct arena *arena, const struct run_roots *roots, const char *path)
{
    const struct run_root *deepest = NULL;
    FOR_EACH(root, roots->list)
        if (path_within(path, root->recorded) &&
            (deepest == NULL || strlen(root->recorded) >= strlen(deepest->recorded)))
            deepest = root;
    if (deepest == NULL)
        return path;
    return joined(arena, deepest->param == NULL ? "~" : arena_format(arena, "$%s", deepest->param),
                  rest_beneath(deepest, path));
}

static size_t depth_below_tree(const struct path_verdict *verdict, const char *path)
{
    return verdict->tree == NULL ? SIZE_MAX : strlen(path) - strlen(verdict->tree->path);
}

/* As within one spelling, the deepest tree decides, and a denial holds wherever it stands. */
static void merge(struct path_verdict *into, const struct path_verdict *other, bool is_deeper)
{
    const struct path_verdict first = is_deeper ? *other : *into;
    const struct path_verdict second = is_deeper ? *into : *other;
    *into = first;
    into->hide = first.hide != NULL ? first.hide : second.hide;
    into->protect = first.protect != NULL ? first.protect : second.protect;
    into->deny_run = first.deny_run != NULL ? first.deny_run : second.deny_run;
    if (!first.runnable && second.runnable) {
        into->run = second.run;
        into->plain_run = second.plain_run;
    }
    into->readable = first.readable && into->hide == NULL;
    into->writable = first.writable && into->readable && into->protect == NULL;
    into->runnable = (first.runnable || second.runnable) && into->readable && !into->deny_run;
}

const char *recorded_source(const struct recorded_paths *paths, struct arena *arena,
                            const char *path)
{
    const struct roots *roots = &paths->host_view->view.roots;
    FREEING char *const located = roots->moves.count > 0 ? roots_locate(roots, path) : NULL;
    return located == NULL ? path : arena_copy(arena, located, strlen(located));
}

struct path_verdict recorded_verdict(struct recorded_paths *paths, struct arena *arena,
                                     const struct run_roots *roots, const char *path)
{
    const char *located = recorded_source(paths, arena, path);
    struct path_verdict verdict = look_up(paths, located)->verdict;
    size_t depth = depth_below_tree(&verdict, located);
    FOR_EACH(root, roots->list) {
        const char *spelling = path_in_view(arena, root, path);
        if (spelling == NULL)
            continue;
        struct path_verdict other = look_up(paths, spelling)->verdict;
        /* What lies above a root in the view need not have lain above it in the run. */
        const struct grant **const grants[] = {&other.tree, &other.hide, &other.protect,
                                               &other.deny_run, &other.run};
        for (size_t i = 0; i < COUNT_OF(grants); i++)
            if (*grants[i] != NULL && !path_within((*grants[i])->path, root->in_view))
                *grants[i] = NULL;
        other.runnable &= other.run != NULL || (other.tree != NULL && paths->grants.run_any);
        const size_t other_depth = depth_below_tree(&other, spelling);
        merge(&verdict, &other, other.tree != NULL && other_depth <= depth);
        depth = other_depth < depth ? other_depth : depth;
    }
    return verdict;
}

/* The log chose the path, so only a regular file is opened. */
static const char *read_interpreter(struct recorded_paths *paths, const char *recorded)
{
    const struct roots *roots = &paths->host_view->view.roots;
    const char *path = recorded_source(paths, &paths->cache, recorded);
    struct stat status;
    char head[SCRIPT_HEAD_SIZE] = "";
    if (*path != '/' || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        (status.st_mode & 0111) == 0)
        return NULL;
    CLOSING const int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || read(file, head, sizeof(head) - 1) < 0 || !has_prefix(head, "#!"))
        return NULL;
    char *name = head + strlen("#!");
    name += strspn(name, " \t");
    name[strcspn(name, " \t\n")] = '\0';
    if (*name != '/')
        return NULL;
    const struct resolved_path resolved = roots_walk_inside(roots, name);
    FREEING char *const real = resolved.error == 0 ? roots_place(roots, resolved.path) : NULL;
    return real == NULL ? NULL : arena_copy(&paths->cache, real, strlen(real));
}

const char *recorded_interpreter(struct recorded_paths *paths, const char *path)
{
    struct known_path *known = look_up(paths, path);
    if (!known->was_read)
        known->interpreter = read_interpreter(paths, path);
    known->was_read = true;
    return known->interpreter;
}
