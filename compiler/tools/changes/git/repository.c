/*
 * This file compares the refs of each repository at launch with those in the draft, which are the
 * files of the launch with the workload's changes on top. Whether a ref is loose or packed, here or
 * on the host, thus makes no difference.
 */
#include "compiler/tools/changes/git/repository.h"

#include <fnmatch.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/tools/changes/git/git_files.h"
#include "compiler/tools/changes/host_files.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/content.h"

enum {
    TEXT_MAX = 1 << 30
};

const char *repository_path(const struct changes *changes, const struct repository *repository,
                            const char *name)
{
    return arena_format(changes->arena, "%s%s%s", repository->path, *name == '\0' ? "" : "/", name);
}

const char *repository_listed(const struct changes *changes, const struct repository *repository,
                              const char *name)
{
    const char *rest = repository_path(changes, repository, name) + strlen(repository->root);
    return *rest == '\0' ? "." : rest + 1;
}

/* A file too large for its kind reads as a damaged one. */
static const char *read_text(const struct changes *changes, int file)
{
    size_t size = 0;
    FREEING char *const text = read_all(file, TEXT_MAX, &size);
    return text == NULL || strlen(text) != size ? REF_DAMAGED
                                                : arena_copy(changes->arena, text, size);
}

const char *repository_stored_text(const struct changes *changes, const char *digest)
{
    CLOSING const int file = digest == NULL ? -1 : changes_open_content(changes, digest);
    return file < 0 ? "" : read_text(changes, file);
}

const char *repository_host_text(const struct changes *changes, const struct repository *repository,
                                 const char *name)
{
    const char *path = repository_path(changes, repository, name);
    CLOSING const int parent = host_open_parent(path);
    CLOSING const int file = content_open(parent, last_name(path));
    return file < 0 ? NULL : read_text(changes, file);
}

const char *repository_item_name(const struct repository *repository, const struct item *item)
{
    return item->repository == repository && item->interpreted
               ? item->path + strlen(repository->path) + 1
               : NULL;
}

static const char *digest_of(const struct item *item)
{
    return item->change.after.type == TYPE_FILE ? item->change.after.content : NULL;
}

/* The digest that a file of `at_launch`, or a new one, has in the draft; or NULL. */
static const char *repository_digest(const struct changes *changes,
                                     const struct repository *repository, const char *name)
{
    const struct item *item = changes_lookup(changes, repository_path(changes, repository, name));
    return item != NULL && repository_item_name(repository, item) != NULL
               ? digest_of(item)
               : text_map_get(&repository->at_launch, name);
}

const char *head_commit(const char *head, const text_map *refs)
{
    const char *value = ref_target(head) == NULL ? head : text_map_get(refs, ref_target(head));
    return value != NULL && is_object_name(value) ? value : NULL;
}

bool git_change_is_pending(const struct git_change *change)
{
    return change->verb != NULL && !change->excluded && !change->done && change->refusal == NULL &&
           change->left_out == NULL;
}

struct git_change *repository_ref_change(const struct repository *repository, const char *name)
{
    FOR_EACH(change, repository->changes)
        if ((*change)->kind == GIT_CHANGE_REF && same_text((*change)->name, name))
            return *change;
    return NULL;
}

static struct git_change *add_change(const struct changes *changes, struct repository *repository,
                                     struct git_change change)
{
    struct git_change *kept = arena_alloc(changes->arena, 1, sizeof(*kept));
    *kept = change;
    *APPEND(changes->arena, repository->changes) = kept;
    return kept;
}

void repository_add(struct changes *changes, const char *root, const char *path,
                    const text_map *at_launch)
{
    struct repository *repository = arena_alloc(changes->arena, 1, sizeof(*repository));
    *repository = (struct repository){.root = root,
                                      .path = path,
                                      .is_new = at_launch == NULL,
                                      .git = {.arena = changes->arena},
                                      .pack = -1};
    if (at_launch != NULL)
        repository->at_launch = *at_launch;
    *APPEND(changes->arena, repository->checkouts) = (struct checkout){.prefix = ""};
    FOR_EACH(file, repository->at_launch)
        if (fnmatch("worktrees/*/HEAD", file->name, FNM_PATHNAME) == 0)
            APPEND(changes->arena, repository->checkouts)->prefix =
                arena_copy(changes->arena, file->name, strlen(file->name) - strlen("HEAD"));
    *APPEND(changes->arena, changes->repositories) = repository;
}

static bool is_added(const struct changes *changes, const struct item *directory, const char *name,
                     enum file_type type)
{
    const struct item *item =
        changes_lookup(changes, arena_format(changes->arena, "%s/%s", directory->path, name));
    return item != NULL && item->change.after.type == type;
}

/* A submodule's git directory lies in another, and so may a work tree. The innermost counts. */
static const struct repository *owner_of(const struct changes *changes, const struct item *item)
{
    const struct repository *owner = NULL;
    FOR_EACH(each, changes->repositories) {
        const struct repository *repository = *each;
        if (repository->root == item->root && path_within(item->path, repository->path) &&
            strcmp(item->path, repository->path) != 0 &&
            (owner == NULL || strlen(repository->path) > strlen(owner->path)))
            owner = repository;
    }
    FREEING char *const above = format_text("%s", item->path);
    for (char *slash;
         owner != NULL && (slash = strrchr(above, '/')) > above + strlen(owner->path);) {
        *slash = '\0';
        if (git_file_kind(item->path + strlen(owner->path) + 1) == GIT_FILE_PLAIN &&
            is_linked_worktree(above))
            return NULL;
    }
    return owner;
}

/* One that the workload removed is left to the code for plain files. */
static void forget_removed(struct changes *changes)
{
    size_t kept = 0;
    FOR_EACH(repository, changes->repositories) {
        struct item *item = changes_lookup(changes, (*repository)->path);
        if (item != NULL && item->change.after.type != TYPE_DIRECTORY)
            continue;
        if (item != NULL) /* the mode of a git directory stays the host's */
            item->interpreted = item->excluded = true;
        changes->repositories.items[kept++] = *repository;
    }
    changes->repositories.count = kept;
}

/* Format 1 is applied file by file, as it always was. Only a `checkout` rule needs git's checks. */
static void find_new(struct changes *changes)
{
    FOR_EACH(item, changes->items) {
        if (changes->version < CHANGES_VERSION_GIT &&
            text_map_get(&changes->checkout_rules, item->root) == NULL)
            continue;
        if (strcmp(last_name(item->path), ".git") != 0 ||
            item->change.before.type == TYPE_DIRECTORY ||
            !is_added(changes, item, "HEAD", TYPE_FILE) ||
            !is_added(changes, item, "objects", TYPE_DIRECTORY) ||
            !is_added(changes, item, "refs", TYPE_DIRECTORY) ||
            is_added(changes, item, "reftable", TYPE_DIRECTORY) || owner_of(changes, item) != NULL)
            continue;
        item->change.after.mode |= S_IRWXU; /* git is yet to fill it */
        repository_add(changes, item->root, item->path, NULL);
    }
}

/* What is not interpreted goes on as a plain change, to be refused or applied. */
static void classify(struct item *item, const struct repository *repository)
{
    const char *full_name = item->path + strlen(repository->path) + 1;
    const char *name = full_name;
    FOR_EACH(checkout, repository->checkouts)
        if (has_prefix(full_name, checkout->prefix))
            name = full_name + strlen(checkout->prefix);
    /* An object of Git LFS is named by its content, so one that the host has never changes. */
    const bool is_hosts_object = has_prefix(name, "lfs/") &&
                                 item->change.before.type != TYPE_ABSENT &&
                                 item->change.after.type != TYPE_ABSENT;
    const enum git_file kind = is_hosts_object ? GIT_FILE_INTERPRETED : git_file_kind(name);
    const enum file_type type = item->change.after.type;
    const bool is_directory = type == TYPE_DIRECTORY ||
                              (type == TYPE_ABSENT && item->change.before.type == TYPE_DIRECTORY);
    item->repository = repository;
    item->needs_copy = type == TYPE_SYMLINK || (kind == GIT_FILE_STATE && !is_directory) ||
                       (kind == GIT_FILE_SHALLOW && !repository->is_new);
    item->yields_to_host = kind == GIT_FILE_FETCHED && item->change.protector == NULL;
    item->follows_init = repository->is_new && strcmp(name, "config") == 0;
    item->interpreted = item->excluded = kind == GIT_FILE_INTERPRETED && !item->needs_copy &&
                                         type != TYPE_SPECIAL && item->change.protector == NULL &&
                                         item->change.fault == NULL;
}

/* A ref may be loose on one side and packed on the other, and then no file shows the conflict. */
static const char *find_moved_ref(const struct changes *changes,
                                  const struct repository *repository)
{
    const char *text = repository_host_text(changes, repository, "packed-refs");
    text_map packed = {0};
    (void)ref_parse_packed(changes->arena, text == NULL ? "" : text, &packed);
    text_map_sort(&packed);
    FOR_EACH(each, repository->changes) {
        const struct git_change *change = *each;
        if (change->kind != GIT_CHANGE_REF || change->excluded || !is_ref_name(change->name))
            continue;
        const char *loose = repository_host_text(changes, repository, change->name);
        const char *value = loose != NULL ? ref_parse_loose(changes->arena, loose)
                                          : text_map_get(&packed, change->name);
        if (!same_text(value, change->before) && !same_text(value, change->after))
            return arena_format(changes->arena, "the host has moved %s meanwhile", change->name);
    }
    return NULL;
}

bool repository_copy_instead(const struct changes *changes, struct repository *repository)
{
    if (repository->is_steered || text_map_get(&changes->checkout_rules, repository->root) != NULL)
        return false;
    FOR_EACH(item, changes->items) {
        if (item->repository != repository)
            continue;
        item->repository = NULL;
        item->interpreted = item->follows_init = false;
        item->excluded = item->unwanted;
        item->left_out = NULL;
    }
    repository->refusal = find_moved_ref(changes, repository);
    repository->changes.count = repository->checkouts.count = 0;
    repository->staging = NULL;
    return true;
}

static text_map read_refs(const struct changes *changes, struct repository *repository,
                          const text_map *files)
{
    text_map refs = {0};
    if (!ref_parse_packed(changes->arena,
                          repository_stored_text(changes, text_map_get(files, "packed-refs")),
                          &refs))
        repository->refusal = "its packed-refs file is damaged";
    FOR_EACH(file, *files)
        if (has_prefix(file->name, "refs/") && !has_suffix(file->name, ".lock"))
            text_map_add(
                changes->arena, &refs, file->name,
                ref_parse_loose(changes->arena, repository_stored_text(changes, file->value)));
    text_map_sort(&refs);
    return refs;
}

static void compare_refs(const struct changes *changes, struct repository *repository)
{
    text_map files = {0};
    FOR_EACH(file, repository->at_launch)
        text_map_add(changes->arena, &files, file->name, file->value);
    FOR_EACH(item, changes->items) {
        const char *name = repository_item_name(repository, item);
        if (name != NULL)
            text_map_add(changes->arena, &files, name, digest_of(item));
    }
    text_map_sort(&files);
    repository->refs_at_launch = read_refs(changes, repository, &repository->at_launch);
    repository->refs_in_draft = read_refs(changes, repository, &files);
    const text_map moved =
        text_map_compare(changes->arena, &repository->refs_at_launch, &repository->refs_in_draft);
    FOR_EACH(ref, moved)
        if (strcmp(ref->name, STASH) != 0)
            add_change(
                changes, repository,
                (struct git_change){.kind = GIT_CHANGE_REF,
                                    .name = ref->name,
                                    .before = text_map_get(&repository->refs_at_launch, ref->name),
                                    .after = ref->value});
}

/* The stash is a list, which git keeps in the reflog of one ref. */
static void compare_stash(const struct changes *changes, struct repository *repository)
{
    struct arena *arena = changes->arena;
    const char *draft =
        repository_stored_text(changes, repository_digest(changes, repository, "logs/" STASH));
    text_map old = ref_parse_log(
        arena,
        repository_stored_text(changes, text_map_get(&repository->at_launch, "logs/" STASH)));
    text_map new = ref_parse_log(arena, draft);
    const text_map in_order = ref_parse_log(arena, draft);
    text_map_sort(&old);
    text_map_sort(&new);
    FOR_EACH(entry, old)
        if (text_map_get(&new, entry->name) == NULL)
            add_change(changes, repository,
                       (struct git_change){
                           .kind = GIT_CHANGE_STASH, .name = STASH, .before = entry->name});
    FOR_EACH(entry, in_order)
        if (text_map_get(&old, entry->name) == NULL)
            add_change(
                changes, repository,
                (struct git_change){.kind = GIT_CHANGE_STASH, .name = STASH, .after = entry->name});
}

static void compare_checkout(const struct changes *changes, struct repository *repository,
                             struct checkout *checkout)
{
    struct arena *arena = changes->arena;
    const char *head = arena_format(arena, "%sHEAD", checkout->prefix);
    const char *index = arena_format(arena, "%sindex", checkout->prefix);
    const char *old = text_map_get(&repository->at_launch, head);
    checkout->head = add_change(
        changes, repository,
        (struct git_change){
            .kind = GIT_CHANGE_HEAD,
            .name = head,
            .before =
                old == NULL ? NULL : ref_parse_loose(arena, repository_stored_text(changes, old)),
            .after = ref_parse_loose(
                arena,
                repository_stored_text(changes, repository_digest(changes, repository, head)))});
    checkout->index =
        add_change(changes, repository,
                   (struct git_change){.kind = GIT_CHANGE_INDEX,
                                       .name = index,
                                       .before = text_map_get(&repository->at_launch, index),
                                       .after = repository_digest(changes, repository, index)});
}

void repositories_read(struct changes *changes)
{
    forget_removed(changes);
    find_new(changes);
    FOR_EACH(item, changes->items) {
        const struct repository *owner = owner_of(changes, item);
        if (owner != NULL)
            classify(item, owner);
    }
    FOR_EACH(each, changes->repositories) {
        struct repository *repository = *each;
        compare_refs(changes, repository);
        compare_stash(changes, repository);
        FOR_EACH(checkout, repository->checkouts)
            compare_checkout(changes, repository, checkout);
    }
}

/* Gives the draft another view of one ref, and records the change from the launch. */
static void set_draft_ref(const struct changes *changes, struct repository *repository,
                          const char *name, const char *value)
{
    text_map refs = {0};
    FOR_EACH(ref, repository->refs_in_draft)
        text_map_add(changes->arena, &refs, ref->name, ref->value);
    text_map_add(changes->arena, &refs, name, value);
    text_map_sort(&refs);
    repository->refs_in_draft = refs;
    struct git_change *change = repository_ref_change(repository, name);
    if (change == NULL)
        change = add_change(
            changes, repository,
            (struct git_change){.kind = GIT_CHANGE_REF,
                                .name = name,
                                .before = text_map_get(&repository->refs_at_launch, name)});
    change->after = value;
}

static bool rename_in(const struct changes *changes, struct repository *repository,
                      const char *from, const char *to)
{
    const char *old = arena_format(changes->arena, BRANCHES "%s", from);
    const struct git_change *source = strcmp(from, "HEAD") == 0
                                          ? repository->checkouts.items[0].head
                                          : repository_ref_change(repository, old);
    if (source == NULL || source->after == NULL || !is_object_name(source->after) ||
        same_text(source->before, source->after))
        return false;
    if (text_map_get(&repository->refs_in_draft, to) != NULL)
        fail("--branch: the draft has a branch %s already; choose another name",
             to + strlen(BRANCHES));
    repository->is_steered = true;
    set_draft_ref(changes, repository, to, source->after);
    if (source->kind == GIT_CHANGE_REF)
        set_draft_ref(changes, repository, old, source->before);
    FOR_EACH(checkout, repository->checkouts)
        if (checkout->head == source || same_text(ref_target(checkout->head->after), old))
            checkout->head->after = arena_format(changes->arena, "ref: %s", to);
    return true;
}

bool repositories_rename(struct changes *changes, const char *from, const char *to)
{
    const char *name = arena_format(changes->arena, BRANCHES "%s", to);
    if (!is_ref_name(name))
        fail("--branch: git does not allow %s as a branch's name", to);
    bool found = false;
    FOR_EACH(repository, changes->repositories)
        found = rename_in(changes, *repository, from, name) || found;
    return found;
}

static bool lies_in(const struct changes *changes, const struct repository *repository,
                    const char *name, const char *tree)
{
    return path_within(tree[0] == '/' ? repository_path(changes, repository, name)
                                      : repository_listed(changes, repository, name),
                       tree);
}

bool repositories_exclude(struct changes *changes, const char *tree)
{
    bool found = false;
    FOR_EACH(each, changes->repositories) {
        struct repository *repository = *each;
        repository->excluded = repository->excluded || lies_in(changes, repository, "", tree);
        FOR_EACH(change, repository->changes)
            if (lies_in(changes, repository, (*change)->name, tree)) {
                (*change)->excluded = true;
                found = true;
                const char *path = repository_path(changes, repository, (*change)->name);
                if ((*change)->kind == GIT_CHANGE_REF && changes_lookup(changes, path) == NULL)
                    repository->is_steered = true; /* the ref is packed */
            }
    }
    return found;
}
