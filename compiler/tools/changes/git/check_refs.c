/*
 * This file decides whether each ref and stash entry that a draft changed can go to the host.
 *
 * A ref moves by fast-forward wherever the host has it. It is rewritten or deleted only if the host
 * still has it where it was at launch, as with `git push --force-with-lease`.
 */
#include "compiler/tools/changes/git/check_refs.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/tools/changes/git/objects.h"

enum {
    COMMITS_MAX = 1000,
    SUBJECT_MAX = 200
};

const char *ref_final_value(const struct repository *repository, const char *name)
{
    const struct git_change *change = repository_ref_change(repository, name);
    if (change != NULL && git_change_is_pending(change))
        return change->after;
    return name == NULL ? NULL : text_map_get(&repository->refs_on_host, name);
}

static void add_boundary(struct buffer *revisions, const char *value)
{
    if (value != NULL && is_object_name(value))
        buffer_add(revisions, arena_format(revisions->arena, "^%s\n", value));
}

/* Counts the commits of `tip` but for those of `boundaries`. A failure counts as many. */
static size_t count_commits(struct repository *repository, const char *tip, const char *boundaries)
{
    const struct git_call call = {.directory = repository->staging,
                                  .words = GIT_WORDS("rev-list", "--count", tip, "--stdin"),
                                  .input = boundaries};
    const char *count = git_run(&repository->git, &call).text;
    return count == NULL ? SIZE_MAX : strtoul(count, NULL, 10);
}

static bool is_ancestor(struct repository *repository, const char *old, const char *new)
{
    return is_object_name(old) &&
           git_ask(&repository->git, repository->staging,
                   GIT_WORDS("merge-base", "--is-ancestor", old, new)) != NULL;
}

static void list_commits(struct repository *repository, struct git_change *change,
                         const char *boundaries, size_t limit)
{
    struct git *git = &repository->git;
    const struct git_output output = git_run(
        git, &(struct git_call){.directory = repository->staging,
                                .input = boundaries,
                                .words = GIT_WORDS("rev-list", "--topo-order",
                                                   arena_format(git->arena, "-n%zu", limit),
                                                   "--format=%H %s", change->after, "--stdin")});
    char *cursor = output.text;
    for (char *line; (line = take_field(&cursor, output.end, '\n')) != NULL;) {
        const char *commit = strsep(&line, " ");
        if (line != NULL && is_object_name(commit)) /* the other lines are headings */
            text_map_add(git->arena, &change->commits, commit,
                         arena_format(git->arena, "%.*s%s", SUBJECT_MAX, line,
                                      strlen(line) > SUBJECT_MAX ? "..." : ""));
    }
    change->count = change->commits.count < COMMITS_MAX
                        ? change->commits.count
                        : count_commits(repository, change->after, boundaries);
    if (output.text == NULL)
        change->refusal = arena_format(git->arena, "git cannot read its commits: %s", git->error);
}

void refs_list_new_commits(struct repository *repository, struct git_change *change)
{
    struct buffer boundaries = {.arena = repository->git.arena};
    FOR_EACH(ref, repository->refs_on_host)
        add_boundary(&boundaries, ref->value);
    list_commits(repository, change, buffer_text(&boundaries), COMMITS_MAX);
}

bool refs_will_hold(struct repository *repository, const char *commit)
{
    struct buffer boundaries = {.arena = repository->git.arena};
    FOR_EACH(ref, repository->refs_on_host) {
        const struct git_change *change = repository_ref_change(repository, ref->name);
        if (change == NULL || (change->after != NULL && !git_change_is_pending(change)) ||
            change->excluded)
            add_boundary(&boundaries, ref->value);
    }
    FOR_EACH(change, repository->changes)
        if ((*change)->kind == GIT_CHANGE_REF && git_change_is_pending(*change))
            add_boundary(&boundaries, (*change)->after);
    return count_commits(repository, commit, buffer_text(&boundaries)) == 0;
}

/* A clone or a fetch can bring thousands of these, so git is not started for each. */
static bool comes_in_bulk(const char *name)
{
    return has_prefix(name, TAGS) || has_prefix(name, REMOTES);
}

static const char *check_form(struct repository *repository, const struct git_change *change)
{
    if (!is_ref_name(change->name))
        return "git does not allow this name";
    if (change->after == NULL || ref_target(change->after) != NULL)
        return NULL;
    const char *const missing = "it names no object that the draft or the host has";
    if (!is_object_name(change->after))
        return missing;
    if (comes_in_bulk(change->name)) /* the check of the pack finds a missing object */
        return NULL;
    const char *type = object_type(repository, change->after);
    if (type == NULL)
        return missing;
    return has_prefix(change->name, BRANCHES) && strcmp(type, "commit") != 0 ? "it is not a commit"
                                                                             : NULL;
}

static const char *warning_of(const struct git_change *change)
{
    const char *target = ref_target(change->after);
    if (change->after != NULL && has_prefix(change->name, "refs/replace/"))
        return "it makes the host's git show one object in place of another";
    if (target == NULL ||
        (fnmatch(REMOTES "*/HEAD", change->name, 0) == 0 && has_prefix(target, REMOTES)))
        return NULL;
    return "it is a symbolic ref, so a change to it moves another";
}

static const char *remedy(const struct changes *changes, const struct git_change *change)
{
    return has_prefix(change->name, BRANCHES)
               ? arena_format(changes->arena,
                              "; `--branch %s=NAME` brings the draft's as a new branch",
                              change->name + strlen(BRANCHES))
               : "";
}

/* The host has the ref, with another value than the draft's. */
static void check_move(const struct changes *changes, struct repository *repository,
                       struct git_change *change)
{
    const bool is_unmoved = same_text(change->host, change->before);
    const bool may_advance = !has_prefix(change->name, TAGS) && is_object_name(change->after) &&
                             is_object_name(change->host);
    if (may_advance && is_ancestor(repository, change->host, change->after)) {
        change->verb = "advanced";
    } else if (!is_unmoved && may_advance && is_ancestor(repository, change->after, change->host) &&
               (change->before == NULL || is_ancestor(repository, change->before, change->after))) {
        change->done = true;
    } else if (!is_unmoved && has_prefix(change->name, REMOTES)) {
        change->left_out = "the host has fetched it meanwhile";
    } else if (!is_unmoved) {
        change->refusal = arena_format(
            changes->arena, "the host has moved it meanwhile, so this is no fast-forward%s",
            remedy(changes, change));
    } else {
        change->verb = "replaced";
    }
}

static void check_ref(const struct changes *changes, struct repository *repository,
                      struct git_change *change)
{
    change->host = text_map_get(&repository->refs_on_host, change->name);
    change->verb = change->before == NULL  ? "added"
                   : change->after == NULL ? "deleted"
                                           : "modified";
    change->done = same_text(change->host, change->after);
    change->refusal = change->done ? NULL : check_form(repository, change);
    if (!change->done)
        changes_warn(changes, repository->root, warning_of(change), &change->warning,
                     &change->refusal);
    if (change->done || change->refusal != NULL)
        return;
    if (change->after == NULL) {
        if (!same_text(change->host, change->before))
            change->refusal = "the host has moved it meanwhile";
        return;
    }
    if (change->host != NULL)
        check_move(changes, repository, change);
    else if (change->before != NULL)
        change->refusal = arena_format(changes->arena, "the host has deleted it meanwhile%s",
                                       remedy(changes, change));
    if (change->done || comes_in_bulk(change->name) || ref_target(change->after) != NULL)
        return;
    if (change->host != NULL && is_object_name(change->host))
        list_commits(repository, change, arena_format(changes->arena, "^%s\n", change->host),
                     COMMITS_MAX);
    else
        refs_list_new_commits(repository, change);
}

/* Git cannot have both `a` and `a/b`. */
static const char *check_room(const struct changes *changes, const struct repository *repository,
                              const char *name)
{
    const text_map *const maps[] = {&repository->refs_on_host, &repository->refs_in_draft};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        FOR_EACH(ref, *maps[i])
            if (strcmp(ref->name, name) != 0 &&
                (path_within(name, ref->name) || path_within(ref->name, name)) &&
                ref_final_value(repository, ref->name) != NULL)
                return arena_format(changes->arena, "git cannot have it beside %s", ref->name);
    return NULL;
}

static void check_stash(const struct changes *changes, struct repository *repository,
                        struct git_change *change)
{
    const char *log = repository_host_text(changes, repository, "logs/" STASH);
    text_map on_host = ref_parse_log(changes->arena, log == NULL ? "" : log);
    text_map_sort(&on_host);
    change->verb = change->after == NULL ? "deleted" : "added";
    if (change->after == NULL) {
        change->done = text_map_get(&on_host, change->before) == NULL;
        return;
    }
    change->done = text_map_get(&on_host, change->after) != NULL;
    list_commits(repository, change, "", 1);
    if (change->refusal == NULL &&
        (change->commits.count == 0 || strcmp(change->commits.items[0].name, change->after) != 0))
        change->refusal = "it is not a commit";
}

void refs_check(const struct changes *changes, struct repository *repository)
{
    FOR_EACH(each, repository->changes) {
        struct git_change *change = *each;
        if (change->excluded || same_text(change->before, change->after))
            continue;
        if (change->kind == GIT_CHANGE_REF)
            check_ref(changes, repository, change);
        else if (change->kind == GIT_CHANGE_STASH)
            check_stash(changes, repository, change);
    }
    FOR_EACH(each, repository->changes) {
        struct git_change *change = *each;
        if (change->kind == GIT_CHANGE_REF && git_change_is_pending(change) && change->host == NULL)
            change->refusal = check_room(changes, repository, change->name);
    }
}
