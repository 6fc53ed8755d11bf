/*
 * This file checks and applies a draft's changes to an index.
 *
 * Git lists the entries of the workload's index in the staging repository, and
 * `git update-index`, which refuses a path such as `.git/hooks/x`, puts those that changed into the
 * host's. No time stamp comes along that could hide an edited file from `git status`.
 */
#include "compiler/tools/changes/git/staged.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "compiler/tools/changes/git/objects.h"
#include "compiler/tools/changes/host_files.h"

#define SUBMODULE_MODE "160000"

/* Both commands print "FIELDS", a tab and the path; an index prints a path's stages together. */
static bool read_entries(struct git *git, const struct git_call *call, bool is_tree,
                         text_map *entries)
{
    const struct git_output output = git_run(git, call);
    char *cursor = output.text;
    for (char *path; (path = take_field(&cursor, output.end, '\0')) != NULL;) {
        char *fields = strsep(&path, "\t");
        if (path == NULL)
            continue;
        const char *value =
            is_tree ? arena_format(git->arena, "%.6s%s 0\n", fields, strrchr(fields, ' '))
                    : arena_format(git->arena, "%s\n", fields);
        struct text_pair *last = entries->count == 0 ? NULL : &entries->items[entries->count - 1];
        if (last != NULL && strcmp(last->name, path) == 0)
            last->value = arena_format(git->arena, "%s%s", last->value, value);
        else
            text_map_add(git->arena, entries, path, value);
    }
    text_map_sort(entries);
    return output.text != NULL;
}

bool staged_read_commit(struct repository *repository, const char *commit, text_map *entries)
{
    const struct git_call call = {.directory = repository->staging,
                                  .words = GIT_WORDS("ls-tree", "-rz", commit)};
    return commit == NULL || read_entries(&repository->git, &call, true, entries);
}

/* `git add -N` makes an entry for an empty file, which must not pass for a staged one. */
static bool drop_intentions(struct repository *repository, const char *index, text_map *entries,
                            text_map *marks)
{
    struct git *git = &repository->git;
    const char *nothing =
        git_ask(git, repository->staging, GIT_WORDS("hash-object", "-ttree", "--stdin"));
    if (nothing == NULL)
        return false;
    const struct git_output output =
        git_run(git, &(struct git_call){.directory = repository->staging,
                                        .index = index,
                                        .words = GIT_WORDS("diff-index", "--cached",
                                                           "--ita-invisible-in-index",
                                                           "--name-only", "-z", nothing)});
    text_map real = {0};
    char *cursor = output.text;
    for (const char *path; (path = take_field(&cursor, output.end, '\0')) != NULL;)
        text_map_add(git->arena, &real, path, path);
    text_map_sort(&real);
    FOR_EACH(entry, *entries)
        if (text_map_get(&real, entry->name) == NULL) {
            entry->value = NULL;
            text_map_add(git->arena, marks, entry->name, "intended");
        }
    text_map_sort(marks);
    text_map_sort(entries);
    return output.text != NULL;
}

static bool read_index(struct repository *repository, const char *directory, const char *index,
                       text_map *entries)
{
    const struct git_call call = {
        .directory = directory, .words = GIT_WORDS("ls-files", "-sz"), .index = index};
    return read_entries(&repository->git, &call, false, entries);
}

/* Git tags an entry with `H` or `M` unless it is marked assume-unchanged or skip-worktree. */
static bool read_marks(struct repository *repository, const char *index, text_map *marks)
{
    const struct git_output output =
        git_run(&repository->git, &(struct git_call){.directory = repository->staging,
                                                     .words = GIT_WORDS("ls-files", "-vz"),
                                                     .index = index});
    char *cursor = output.text;
    for (char *path; (path = take_field(&cursor, output.end, '\0')) != NULL;) {
        const char *tag = strsep(&path, " ");
        if (path != NULL && strchr("HM", *tag) == NULL)
            text_map_add(repository->git.arena, marks, path, tag);
    }
    return output.text != NULL;
}

static bool read_stored(const struct changes *changes, struct repository *repository,
                        const char *digest, text_map *entries, text_map *marks)
{
    if (digest == NULL)
        return true;
    const char *index = objects_stage_file(changes, repository, "stored-index", digest);
    return read_index(repository, repository->staging, index, entries) &&
           read_marks(repository, index, marks) &&
           drop_intentions(repository, index, entries, marks);
}

static void stage_if_shared(const struct changes *changes, const struct repository *repository,
                            const char *name, const char *digest)
{
    const char *last = strrchr(name, '/') == NULL ? name : last_name(name);
    if (has_prefix(last, "sharedindex."))
        objects_stage_file(changes, repository, last, digest);
}

/* A split index keeps most of its entries in another file. */
static void stage_shared_parts(const struct changes *changes, const struct repository *repository)
{
    FOR_EACH(item, changes->items)
        if (repository_item_name(repository, item) != NULL && item->change.after.type == TYPE_FILE)
            stage_if_shared(changes, repository, item->path, item->change.after.content);
    FOR_EACH(file, repository->at_launch)
        stage_if_shared(changes, repository, file->name, file->value);
}

/* Each path is first removed with all its stages. */
static bool update(struct repository *repository, const char *directory, const char *index,
                   const text_map *entries)
{
    struct arena *arena = repository->git.arena;
    struct buffer input = {.arena = arena};
    const int digits = strcmp(repository->format, "sha256") == 0 ? SHA256_DIGITS : SHA1_DIGITS;
    FOR_EACH(entry, *entries) {
        const char *line =
            arena_format(arena, "0 %0*d\n%s", digits, 0, entry->value == NULL ? "" : entry->value);
        for (; *line != '\0'; line = strchr(line, '\n') + 1) {
            buffer_add_bytes(&input, line, strcspn(line, "\n"));
            buffer_add(&input, "\t");
            buffer_add_bytes(&input, entry->name, strlen(entry->name) + 1);
        }
    }
    const struct git_call call = {.directory = directory,
                                  .words = GIT_WORDS("update-index", "-z", "--index-info"),
                                  .input = input.bytes.items,
                                  .input_size = input.bytes.count,
                                  .index = index};
    return git_run(&repository->git, &call).text != NULL;
}

void staged_add_blobs(const text_map *entries, struct buffer *lines)
{
    FOR_EACH(entry, *entries)
        for (const char *line = entry->value; line != NULL && *line != '\0';
             line = strchr(line, '\n') + 1) {
            const char *object = strchr(line, ' ') + 1;
            if (has_prefix(line, SUBMODULE_MODE))
                continue;
            buffer_add_bytes(lines, object, strcspn(object, " "));
            buffer_add(lines, "\n");
        }
}

/* Git only warns of a path that it will not take, so the entries are tried on an empty index. */
static const char *check_entries(struct repository *repository, const text_map *entries)
{
    struct git *git = &repository->git;
    const char *trial = arena_format(git->arena, "%s/trial-index", repository->staging);
    if (!update(repository, repository->staging, trial, entries) || git->error != NULL)
        return arena_format(git->arena, "it lists a path that git does not allow: %s", git->error);
    struct buffer blobs = {.arena = git->arena};
    staged_add_blobs(entries, &blobs);
    const struct git_output types = git_run(
        git, &(struct git_call){.directory = repository->staging,
                                .words = GIT_WORDS("cat-file", "--batch-check=%(objecttype)"),
                                .input = buffer_text(&blobs)});
    char *cursor = types.text;
    for (const char *type; (type = take_field(&cursor, types.end, '\n')) != NULL;)
        if (strcmp(type, "blob") != 0)
            return "it lists content that the draft does not have";
    return types.text == NULL ? git->error : NULL;
}

/* Fills in the checkout's entries. Returns a path that both sides have changed, or NULL. */
static const char *merge(struct arena *arena, struct checkout *checkout, const text_map *old,
                         const text_map *changed, const text_map *host)
{
    const char *conflict = NULL;
    FOR_EACH(entry, *changed) {
        const char *now = text_map_get(host, entry->name);
        if (same_text(now, entry->value))
            continue;
        text_map_add(arena, &checkout->entries, entry->name, entry->value);
        if (conflict == NULL && !same_text(now, text_map_get(old, entry->name)))
            conflict = entry->name;
    }
    return conflict;
}

static void decide_outcome(const struct changes *changes, struct repository *repository,
                           const struct checkout *checkout, const char *conflict)
{
    struct git_change *change = checkout->index;
    const bool has_moved =
        !same_text(head_commit(checkout->head->before, &repository->refs_at_launch),
                   head_commit(checkout->head->after, &repository->refs_in_draft));
    change->verb = "staged";
    change->done = checkout->entries.count == 0;
    if (change->done)
        return;
    if (!checkout->follows && (has_moved || conflict != NULL))
        change->left_out = "the host has another commit checked out";
    else if (conflict != NULL)
        change->refusal =
            arena_format(changes->arena, "the host has staged another version of %s", conflict);
    else
        change->refusal = check_entries(repository, &checkout->entries);
}

/* Marks come along only in a copy of the index, which the host must then not have rewritten. */
static void ask_for_copy(const struct changes *changes, struct repository *repository,
                         const struct checkout *checkout)
{
    const struct git_change *change = checkout->index;
    struct item *item = changes_lookup(changes, repository_path(changes, repository, change->name));
    if (item == NULL || !checkout->follows)
        return;
    CLOSING const int parent = host_open_parent(item->path);
    FREEING char *const digest = state_content(parent, "index", TYPE_FILE);
    if (same_text(digest, change->before) || same_text(digest, change->after))
        repository->needs_copy = item->needs_copy = true;
}

bool staged_check(const struct changes *changes, struct repository *repository,
                  struct checkout *checkout)
{
    struct git_change *change = checkout->index;
    text_map old = {0};
    text_map new = {0};
    text_map old_marks = {0};
    text_map new_marks = {0};
    text_map host = {0};
    text_map committed = {0};
    if (change->excluded || checkout->head->refusal != NULL ||
        same_text(change->before, change->after))
        return true;
    stage_shared_parts(changes, repository);
    if (!read_stored(changes, repository, change->before, &old, &old_marks) ||
        !read_stored(changes, repository, change->after, &new, &new_marks)) {
        change->verb = "staged";
        change->refusal =
            arena_format(changes->arena, "git cannot read it: %s", repository->git.error);
        return true;
    }
    if (text_map_compare(changes->arena, &old_marks, &new_marks).count > 0)
        ask_for_copy(changes, repository, checkout);
    const text_map changed = text_map_compare(changes->arena, &old, &new);
    if (changed.count == 0)
        return true;
    const char *commit = head_commit(checkout->head->after, &repository->refs_in_draft);
    if (repository->on_host &&
        !read_index(repository, repository_path(changes, repository, checkout->prefix), NULL,
                    &host))
        return false;
    (void)staged_read_commit(repository, commit,
                             &committed); /* a bad commit is refused with its ref */
    FOR_EACH(entry, changed)
        change->count += !same_text(entry->value, text_map_get(&committed, entry->name));
    decide_outcome(changes, repository, checkout,
                   merge(changes->arena, checkout, &old, &changed, &host));
    return true;
}

/* In a sparse checkout, a new entry for a file that is not there must not count as a deletion. */
static bool mark_skipped(const struct changes *changes, struct repository *repository,
                         const struct checkout *checkout, const char *directory)
{
    const char *sparse =
        git_ask(&repository->git, directory, GIT_WORDS("config", "--bool", "core.sparseCheckout"));
    if (!same_text(sparse, "true") || checkout->work_tree == NULL)
        return true;
    struct buffer paths = {.arena = changes->arena};
    FOR_EACH(entry, checkout->entries) {
        const char *path = arena_format(changes->arena, "%s/%s", checkout->work_tree, entry->name);
        struct stat status;
        if (entry->value != NULL && has_suffix(entry->value, " 0\n") &&
            changes_lookup(changes, path) == NULL && host_examine(path, &status) == 0 &&
            status.st_mode == 0)
            buffer_add_bytes(&paths, entry->name, strlen(entry->name) + 1);
    }
    const struct git_call call = {.directory = directory,
                                  .words =
                                      GIT_WORDS("update-index", "--skip-worktree", "-z", "--stdin"),
                                  .input = paths.bytes.items,
                                  .input_size = paths.bytes.count};
    return git_run(&repository->git, &call).text != NULL;
}

/*
 * Git compares the content of a file that is not older than the index, since its times prove
 * nothing. It saw no work tree here, so the index keeps its time and those files stay suspect.
 */
bool staged_apply(const struct changes *changes, struct repository *repository,
                  const struct checkout *checkout)
{
    const char *index = repository_path(changes, repository, checkout->index->name);
    struct stat old;
    const bool existed = host_examine(index, &old) == 0 && S_ISREG(old.st_mode);
    const char *directory = repository_path(changes, repository, checkout->prefix);
    if (!update(repository, directory, NULL, &checkout->entries) ||
        !mark_skipped(changes, repository, checkout, directory))
        return false;
    CLOSING const int parent = host_open_parent(index);
    if (existed)
        utimensat(parent, "index", (struct timespec[]){{.tv_nsec = UTIME_OMIT}, old.st_mtim},
                  AT_SYMLINK_NOFOLLOW);
    return true;
}
