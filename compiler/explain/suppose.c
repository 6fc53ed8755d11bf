#include "compiler/explain/suppose.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/buffer.h"
#include "compiler/values/path.h"
#include "enforcer/helper/plan/pool.h"

static bool name_fits(const char *pattern, size_t length, const char *name, size_t size)
{
    const char *star = memchr(pattern, '*', length);
    if (star == NULL)
        return size == length && memcmp(name, pattern, length) == 0;
    const size_t head = (size_t)(star - pattern);
    const size_t tail = length - head - 1;
    return size >= head + tail && memcmp(name, pattern, head) == 0 &&
           memcmp(name + size - tail, star + 1, tail) == 0;
}

/* Both are empty or start with a slash. Returns where the shallowest match ends, or NULL. */
static const char *end_of_match(const char *pattern, const char *path)
{
    if (*pattern == '\0')
        return path;
    if (*path == '\0')
        return NULL;
    const char *deeper = strchrnul(path + 1, '/');
    if (has_prefix(pattern, "/**/")) {
        const char *end = end_of_match(pattern + 3, path);
        return end != NULL ? end : end_of_match(pattern, deeper);
    }
    const size_t length = strcspn(pattern + 1, "/") + 1;
    return name_fits(pattern, length, path, (size_t)(deeper - path))
               ? end_of_match(pattern + length, deeper)
               : NULL;
}

/* The path, or the directory above it, that a rule's path or wildcard names; or NULL. */
static const char *named_by_path(struct scene *scene, const char *rule, const char *path)
{
    const char *star = strchr(rule, '*');
    const char *pattern = star == NULL ? strchr(rule, '\0') : memrchr(rule, '/', star - rule);
    const char *fixed = pattern == rule ? "/" : arena_copy(scene->arena, rule, pattern - rule);
    const char *start = roots_walk(&scene->view.roots, fixed).path;
    if (!path_within(path, start))
        return NULL;
    const char *end = end_of_match(pattern, path + (start[1] == '\0' ? 0 : strlen(start)));
    return end == NULL || end == path ? NULL : arena_copy(scene->arena, path, end - path);
}

static bool is_installed(const struct scene *scene, const struct mount_entry *entry)
{
    FOR_EACH(grant, scene->view.grants)
        if (grant->entry.origin == entry->origin)
            return true;
    return false;
}

/* A command that is not installed may turn up in any directory of the search path. */
static const char *named_by_command(const struct scene *scene, const struct mount_entry *entry,
                                    const char *path)
{
    if (strcmp(policy_text(scene->policy, entry->path), path_last_component(path)) != 0 ||
        (entry->kind == PATH_RUN && is_installed(scene, entry)))
        return NULL;
    FOR_EACH(directory, scene->view.search)
        if (strcmp(directory->path, parent_of(path)) == 0)
            return path;
    return NULL;
}

struct path_verdict suppose_verdict(struct scene *scene, const struct place *place)
{
    const struct grants *known = &scene_view(scene)->grants;
    if (place->error == 0)
        return match_path(known, place->path);

    LIST(struct grant) grants = {0};
    FOR_EACH(grant, *known)
        if (path_within(place->path, grant->path))
            *APPEND(scene->arena, grants) = *grant;
    FOR_EACH(entry, scene->bundle->mounts) {
        const char *rule = policy_text(scene->policy, entry->path);
        if (entry->kind >= PATH_KINDS)
            continue;
        const char *path = is_command_name(rule) ? named_by_command(scene, entry, place->path)
                                                 : named_by_path(scene, rule, place->path);
        if (path != NULL && walk(NULL, path).error != 0)
            *APPEND(scene->arena, grants) = (struct grant){.path = path, .entry = *entry};
    }
    if (grants.count > 0)
        qsort(grants.items, grants.count, sizeof(*grants.items), grant_compare);
    return match_path(&(struct grants){grants.items, grants.count, known->run_any}, place->path);
}
