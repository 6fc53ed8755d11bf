/* This file lists refs, commits and staged paths, one a line or as JSON. */
#include "compiler/tools/changes/git/list_repository.h"

#include <stdio.h>
#include <string.h>

#include "compiler/base/text.h"
#include "enforcer/lib/formats/json.h"

enum {
    COMMITS_SHOWN = 20
};

/* An index that only follows its commit is no change of its own. */
static bool is_listed(const struct git_change *change)
{
    return change->verb != NULL &&
           (change->kind != GIT_CHANGE_INDEX || change->count > 0 || change->refusal != NULL);
}

static const char *name_ref(struct arena *arena, const char *name)
{
    static const char *const kinds[][2] = {
        {BRANCHES, "branch"}, {TAGS, "tag"}, {REMOTES, "remote branch"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (has_prefix(name, kinds[i][0]))
            return arena_format(arena, "%s %s", kinds[i][1], name + strlen(kinds[i][0]));
    return arena_format(arena, "ref %s", name);
}

static const char *describe(struct arena *arena, const struct git_change *change)
{
    const char *target = change->kind == GIT_CHANGE_INDEX ? NULL : ref_target(change->after);
    const char *value =
        target != NULL
            ? name_ref(arena, target)
            : arena_format(arena, "%.12s", change->after != NULL ? change->after : change->before);
    switch (change->kind) {
    case GIT_CHANGE_INDEX:
        return arena_format(arena, "%zu %s in the %s", change->count,
                            change->count == 1 ? "path" : "paths", change->name);
    case GIT_CHANGE_HEAD:
        return arena_format(arena, "%s to %s", change->name, value);
    case GIT_CHANGE_STASH:
        return arena_format(arena, "stash entry %s", value);
    case GIT_CHANGE_REF:
        break;
    }
    if (target != NULL)
        return arena_format(arena, "%s -> %s", name_ref(arena, change->name), value);
    if (change->after == NULL || strcmp(change->verb, "replaced") == 0)
        return arena_format(arena, "%s, which was %.12s", name_ref(arena, change->name),
                            change->before);
    return name_ref(arena, change->name);
}

static void list_change(const struct repository *repository, const struct git_change *change,
                        struct listing *listing)
{
    const struct changes *changes = listing->changes;
    const struct outcome outcome = {change->excluded, change->done, change->refusal,
                                    change->left_out, change->warning};
    const char *place = repository_listed(changes, repository, "");
    if (!listing_begin(listing, change->verb, &outcome))
        return;
    listing_put("", describe(changes->arena, change));
    if (strcmp(place, ".git") != 0)
        listing_put(" of ", place);
    if (strcmp(change->verb, "replaced") == 0)
        (void)fputs("  [forced update]", stdout);
    listing_end(listing, &outcome);
    if (change->refusal != NULL) {
        listing_put("            its path is ",
                    repository_listed(changes, repository, change->name));
        (void)putchar('\n');
    }
    for (size_t i = 0; i < change->commits.count && i < COMMITS_SHOWN; i++) {
        (void)printf("            %.12s", change->commits.items[i].name);
        listing_put(" ", change->commits.items[i].value);
        (void)putchar('\n');
    }
    if (change->commits.count > COMMITS_SHOWN)
        (void)printf("            and %zu more\n", change->count - COMMITS_SHOWN);
}

void repository_list(const struct repository *repository, struct listing *listing)
{
    const struct outcome outcome = {.refusal = repository->refusal};
    if (repository->refusal != NULL && listing_begin(listing, "modified", &outcome)) {
        listing_put("", repository_listed(listing->changes, repository, ""));
        (void)putchar('/');
        listing_end(listing, &outcome);
    }
    FOR_EACH(change, repository->changes)
        if (is_listed(*change))
            list_change(repository, *change, listing);
}

static json_t *json_of_change(const struct changes *changes, const struct repository *repository,
                              const struct git_change *change)
{
    const bool has_values = change->kind != GIT_CHANGE_INDEX;
    json_t *commits = json_array();
    FOR_EACH(commit, change->commits)
        json_array_append_new(commits, json_pack("{s:s, s:o}", "id", commit->name, "subject",
                                                 json_text(commit->value)));
    return json_pack(
        "{s:o, s:o, s:s, s:o, s:o, s:I, s:o, s:b, s:o, s:o, s:o}", "name", json_text(change->name),
        "path", json_text(repository_listed(changes, repository, change->name)), "change",
        change->verb, "before", json_text_or_null(has_values ? change->before : NULL), "after",
        json_text_or_null(has_values ? change->after : NULL), "count", (json_int_t)change->count,
        "commits", commits, "applied", change->done, "refusal", json_text_or_null(change->refusal),
        "left_out", json_text_or_null(change->left_out), "warning",
        json_text_or_null(change->warning));
}

json_t *repository_json(const struct changes *changes, const struct repository *repository)
{
    json_t *list = json_array();
    FOR_EACH(change, repository->changes)
        if (is_listed(*change))
            json_array_append_new(list, json_of_change(changes, repository, *change));
    if (json_array_size(list) == 0 && repository->refusal == NULL) {
        json_decref(list);
        return NULL;
    }
    return json_pack("{s:o, s:o, s:o}", "path",
                     json_text(repository_listed(changes, repository, "")), "refusal",
                     json_text_or_null(repository->refusal), "changes", list);
}
