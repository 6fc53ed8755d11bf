/*
 * This file decides what becomes of the HEAD and the committed files of each work tree.
 *
 * A host that still has checked out what it had at launch follows the draft: it gets the draft's
 * HEAD, index and files. A host that has gone elsewhere stays there. It gets the commits as from a
 * fetch, and of the files only those that the draft has not committed.
 */
#include "compiler/tools/changes/git/check_checkouts.h"

#include <fcntl.h>
#include <sha1.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/tools/changes/git/check_refs.h"
#include "compiler/tools/changes/git/git_files.h"
#include "compiler/tools/changes/git/objects.h"
#include "compiler/tools/changes/git/staged.h"
#include "compiler/tools/changes/host_files.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/snapshot.h"

struct blob_hash {
    bool is_sha256;
    SHA1_CTX sha1;
    SHA2_CTX sha256;
};

static void hash_bytes(struct blob_hash *hash, const void *bytes, size_t size)
{
    if (hash->is_sha256)
        SHA256Update(&hash->sha256, bytes, size);
    else
        SHA1Update(&hash->sha1, bytes, size);
}

/* The entry that a tree would have for a file or a link, as staged.h describes it. */
static const char *entry_of(const struct changes *changes, const struct repository *repository,
                            const struct state *state)
{
    static uint8_t bytes[1 << 16];
    const bool is_link = state->type == TYPE_SYMLINK;
    struct blob_hash hash = {.is_sha256 = strcmp(repository->format, "sha256") == 0};
    SHA1Init(&hash.sha1);
    SHA256Init(&hash.sha256);
    const char *header = arena_format(changes->arena, "blob %zu",
                                      is_link ? strlen(state->content) : (size_t)state->size);
    hash_bytes(&hash, header, strlen(header) + 1);
    CLOSING const int file = is_link ? -1 : changes_open_content(changes, state->content);
    if (is_link)
        hash_bytes(&hash, state->content, strlen(state->content));
    for (int size;
         !is_link && (size = must(read(file, bytes, sizeof(bytes)), "read the changes")) > 0;)
        hash_bytes(&hash, bytes, (size_t)size);
    char name[SHA256_DIGEST_STRING_LENGTH];
    return arena_format(changes->arena, "%s %s 0\n",
                        is_link                 ? "120000"
                        : state->mode & S_IXUSR ? "100755"
                                                : "100644",
                        hash.is_sha256 ? SHA256End(&hash.sha256, name) : SHA1End(&hash.sha1, name));
}

/* NULL for a bare repository. */
static const char *find_work_tree(const struct changes *changes, struct repository *repository,
                                  const struct checkout *checkout)
{
    const char *place = "..";
    if (*checkout->prefix != '\0') {
        const char *link = repository_host_text(
            changes, repository, arena_format(changes->arena, "%sgitdir", checkout->prefix));
        const char *slash = link == NULL ? NULL : strrchr(link, '/');
        place = slash == NULL ? NULL : arena_copy(changes->arena, link, (size_t)(slash - link));
    } else if (strcmp(last_name(repository->path), ".git") != 0) {
        place = git_ask(&repository->git, repository->path, GIT_WORDS("config", "core.worktree"));
    }
    if (place != NULL && place[0] != '/')
        place = arena_format(changes->arena, "%s/%s%s", repository->path, checkout->prefix, place);
    FREEING char *const real = place == NULL ? NULL : realpath(place, NULL);
    return real == NULL ? NULL : arena_format(changes->arena, "%s", real);
}

static void leave_out(struct item *item)
{
    item->excluded = true;
    item->left_out = "it is committed, and the host has another commit checked out";
}

/* A new directory goes with its content. Items beneath a directory come right after it. */
static void leave_out_directories(const struct changes *changes, const char *tree)
{
    struct item *items = changes->items.items;
    for (size_t i = changes->items.count; i-- > 0;) {
        const struct change *change = &items[i].change;
        if (change->after.type != TYPE_DIRECTORY || change->before.type == TYPE_DIRECTORY ||
            items[i].excluded || change->protector != NULL || !path_within(items[i].path, tree))
            continue;
        size_t end = i + 1;
        bool is_needed = false;
        for (; end < changes->items.count && path_within(items[end].path, items[i].path); end++)
            is_needed = is_needed || items[end].left_out == NULL || items[end].repository != NULL;
        if (!is_needed && end > i + 1)
            leave_out(&items[i]);
    }
}

static bool leave_out_committed(const struct changes *changes, struct repository *repository,
                                const struct checkout *checkout)
{
    const char *tree = checkout->work_tree;
    text_map old = {0};
    text_map new = {0};
    if (tree == NULL)
        return true;
    if (!staged_read_commit(
            repository, head_commit(checkout->head->before, &repository->refs_at_launch), &old) ||
        !staged_read_commit(repository,
                            head_commit(checkout->head->after, &repository->refs_in_draft), &new))
        return false;
    const text_map committed = text_map_compare(changes->arena, &old, &new);
    FOR_EACH(entry, committed) {
        struct item *item =
            changes_find(changes, arena_format(changes->arena, "%s/%s", tree, entry->name));
        if (item == NULL || item->repository != NULL || item->change.protector != NULL ||
            item->change.fault != NULL)
            continue;
        const struct state *after = &item->change.after;
        const bool has_content = after->type == TYPE_FILE || after->type == TYPE_SYMLINK;
        if (has_content ? same_text(entry->value, entry_of(changes, repository, after))
                        : after->type == TYPE_ABSENT && entry->value == NULL)
            leave_out(item);
    }
    leave_out_directories(changes, tree);
    return true;
}

/* With `MERGE_HEAD` and the like, the host's next commit would finish the draft's merge. */
static void leave_out_merge(const struct changes *changes, const struct repository *repository,
                            const struct checkout *checkout)
{
    const char *start = arena_format(changes->arena, "%s/%s", repository->path, checkout->prefix);
    FOR_EACH(item, changes->items) {
        if (item->excluded || item->repository != repository || item->needs_copy ||
            item->change.protector != NULL || !has_prefix(item->path, start) ||
            git_file_kind(item->path + strlen(start)) != GIT_FILE_MERGE)
            continue;
        item->excluded = true;
        item->left_out = "the host has another commit checked out";
    }
}

static const char *host_head(const struct changes *changes, const struct repository *repository,
                             const char *name)
{
    const char *text = repository_host_text(changes, repository, name);
    return text == NULL ? NULL : ref_parse_loose(changes->arena, text);
}

static bool can_follow(const struct changes *changes, const struct repository *repository,
                       const struct git_change *head)
{
    const char *commit = head_commit(head->after, &repository->refs_in_draft);
    const char *now = head_commit(head->host, &repository->refs_on_host);
    if (ref_target(head->after) != NULL &&
        !same_text(ref_final_value(repository, ref_target(head->after)), commit))
        return false;
    if (same_text(head->host, head->after) || (repository->is_new && now == NULL))
        return true;
    /* An apply that was cut short may have moved the old branch, and not yet HEAD. */
    return !head->excluded && same_text(head->host, head->before) &&
           (same_text(now, head_commit(head->before, &repository->refs_at_launch)) ||
            (changes->interrupted &&
             same_text(now, head_commit(head->before, &repository->refs_in_draft))));
}

static const char *check_head_form(struct repository *repository, const struct git_change *head)
{
    if (ref_target(head->after) != NULL)
        return has_prefix(ref_target(head->after), BRANCHES)
                   ? NULL
                   : "it names a ref that is not a branch";
    return is_object_name(head->after) && same_text(object_type(repository, head->after), "commit")
               ? NULL
               : "it names neither a branch nor a commit";
}

static void check_head(const struct changes *changes, struct repository *repository,
                       struct checkout *checkout)
{
    struct git_change *head = checkout->head;
    const bool is_changed = !head->excluded && !same_text(head->before, head->after);
    head->host = host_head(changes, repository, head->name);
    head->refusal = is_changed ? check_head_form(repository, head) : NULL;
    checkout->follows = head->refusal == NULL && can_follow(changes, repository, head);
    if (!is_changed)
        return;
    head->verb = "switched";
    head->done = same_text(head->host, head->after);
    if (head->refusal != NULL || head->done)
        return;
    const bool is_detached = ref_target(head->after) == NULL;
    if (is_detached)
        refs_list_new_commits(repository, head);
    if (checkout->follows || head->refusal != NULL)
        return;
    if (is_detached && !refs_will_hold(repository, head->after))
        head->refusal = "the host has another commit checked out, and no branch has these commits; "
                        "`--branch HEAD=NAME` makes one";
    else
        head->left_out = "the host stays on what it has checked out";
}

/* Whether the commit that the draft has checked out is on the host after the apply. */
static bool commit_arrives(const struct repository *repository, const struct checkout *checkout)
{
    const struct git_change *branch =
        repository_ref_change(repository, ref_target(checkout->head->after));
    if (ref_target(checkout->head->after) == NULL)
        return !checkout->head->excluded && checkout->head->refusal == NULL;
    return checkout->head->refusal == NULL &&
           (branch == NULL || (!branch->excluded && branch->refusal == NULL));
}

/* A branch must not move beneath a work tree that stays as it is. */
static void refuse_checked_out_branch(const struct changes *changes,
                                      const struct repository *repository, const char *prefix)
{
    FOR_EACH(checkout, repository->checkouts)
        if (checkout->follows && strcmp(checkout->prefix, prefix) == 0)
            return;
    const char *branch =
        ref_target(host_head(changes, repository, arena_format(changes->arena, "%sHEAD", prefix)));
    struct git_change *change = repository_ref_change(repository, branch);
    if (change == NULL || !git_change_is_pending(change) || !has_prefix(change->name, BRANCHES))
        return;
    change->refusal = change->after == NULL
                          ? "the host has it checked out"
                          : arena_format(changes->arena,
                                         "the host has it checked out where the draft does not; "
                                         "`--branch %s=NAME` brings the draft's as a new branch",
                                         change->name + strlen(BRANCHES));
}

static void refuse_checked_out_branches(const struct changes *changes,
                                        const struct repository *repository)
{
    const char *worktrees = repository_path(changes, repository, "worktrees");
    CLOSING const int parent = host_open_parent(worktrees);
    refuse_checked_out_branch(changes, repository, "");
    DIR *listing = listing_open(parent, "worktrees");
    if (listing == NULL)
        return;
    for (const char *name; (name = listing_next(listing)) != NULL;)
        refuse_checked_out_branch(changes, repository,
                                  arena_format(changes->arena, "worktrees/%s/", name));
    closedir(listing);
}

bool checkouts_check(struct changes *changes, struct repository *repository)
{
    FOR_EACH(checkout, repository->checkouts)
        check_head(changes, repository, checkout);
    refuse_checked_out_branches(changes, repository);
    FOR_EACH(checkout, repository->checkouts) {
        const struct git_change *head = checkout->head;
        const bool has_moved = !same_text(head_commit(head->before, &repository->refs_at_launch),
                                          head_commit(head->after, &repository->refs_in_draft));
        if (!checkout->follows)
            leave_out_merge(changes, repository, checkout);
        if (head->host == NULL && !repository->is_new) /* the host has removed this worktree */
            continue;
        checkout->work_tree = find_work_tree(changes, repository, checkout);
        if (!staged_check(changes, repository, checkout))
            return false;
        if (has_moved && !checkout->follows && commit_arrives(repository, checkout) &&
            !leave_out_committed(changes, repository, checkout))
            return false;
    }
    return true;
}
