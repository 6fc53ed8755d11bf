/*
 * This file finds the git directories in a snapshot, and copies the files that hold their refs and
 * indexes. It parses none of them. The clean-up calls it with the caller's rights over files.
 */
#include "enforcer/services/cleanup/changes/git_at_launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/content.h"
#include "enforcer/lib/formats/git/index.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/lib/host/transient_error.h"

struct reader {
    int host;
    struct launch_repository repository;
    bool unreadable;
};

static void read_file(struct reader *reader, const char *prefix, const char *name)
{
    FREEING char *const path = format_text("%s/%s%s", reader->repository.path, prefix, name);
    CLOSING const int file = content_open(reader->host, path);
    size_t size = 0;
    char *bytes = file < 0 ? NULL : read_all(file, SIZE_MAX - 1, &size);
    if (bytes != NULL)
        *PUSH(reader->repository.files) =
            (struct launch_file){format_text("%s%s", prefix, name), bytes, size};
    else if (is_transient_error(errno))
        fail("cannot read %s, in a draft's tree: %m", path);
    else if (errno != ENOENT)
        reader->unreadable = true;
}

static void read_tree(struct reader *reader, const char *prefix, const struct node *directory)
{
    FOR_EACH(node, directory->children) {
        FREEING char *const inner = format_text("%s%s/", prefix, node->name);
        if (S_ISDIR(node->mode))
            read_tree(reader, inner, node);
        else
            read_file(reader, prefix, node->name);
    }
}

static void read_checkout(struct reader *reader, const char *prefix, const struct node *directory)
{
    FOR_EACH(node, directory->children)
        if (strcmp(node->name, "HEAD") == 0 || git_index_is_named(node->name))
            read_file(reader, prefix, node->name);
}

/* Loose refs come before packed ones, as in git, so that a ref that is being packed is not missed.
 */
static void read_repository(launch_repositories *found, int host, const char *path,
                            const struct node *directory)
{
    struct reader reader = {host, {.path = format_text("%s", path)}, false};
    read_tree(&reader, "refs/", snapshot_child(directory, "refs"));
    read_file(&reader, "", "packed-refs");
    read_file(&reader, "logs/refs/", "stash");
    read_checkout(&reader, "", directory);
    const struct node *worktrees = snapshot_child(directory, "worktrees");
    if (worktrees != NULL)
        FOR_EACH(node, worktrees->children) {
            FREEING char *const prefix = format_text("worktrees/%s/", node->name);
            read_checkout(&reader, prefix, node);
        }
    if (!reader.unreadable) {
        *PUSH(*found) = reader.repository;
        return;
    }
    FOR_EACH(file, reader.repository.files) {
        free_owned(&file->name);
        free_owned(&file->bytes);
    }
    free_owned(&reader.repository.files.items);
    free_owned(&reader.repository.path);
}

static bool has_child(const struct node *directory, const char *name, mode_t type)
{
    const struct node *child = snapshot_child(directory, name);
    return child != NULL && (child->mode & S_IFMT) == type;
}

/* Refs in the reftable format are not files that could be read here. */
static bool is_git_directory(const struct node *directory)
{
    return has_child(directory, "HEAD", S_IFREG) && has_child(directory, "objects", S_IFDIR) &&
           has_child(directory, "refs", S_IFDIR) && !has_child(directory, "reftable", S_IFDIR);
}

/* Under another name than `.git`, a git directory counts only in one, as a submodule's does. */
static void search(launch_repositories *found, int host, const char *prefix,
                   const struct node *directory, bool in_git_directory)
{
    FOR_EACH(node, directory->children) {
        if (!S_ISDIR(node->mode))
            continue;
        FREEING char *const path = format_text("%s%s", prefix, node->name);
        FREEING char *const inner = format_text("%s/", path);
        const bool may_be_one = in_git_directory || strcmp(node->name, ".git") == 0;
        if (may_be_one && is_git_directory(node))
            read_repository(found, host, path, node);
        search(found, host, inner, node, may_be_one);
    }
}

launch_repositories git_at_launch_read(int host, const struct node *snapshot)
{
    launch_repositories found = {0};
    if (is_git_directory(snapshot))
        read_repository(&found, host, ".", snapshot);
    search(&found, host, "", snapshot, is_git_directory(snapshot));
    return found;
}

void git_at_launch_export(const launch_repositories *repositories, int upper,
                          struct destination *destination)
{
    FOR_EACH(repository, *repositories) {
        struct stat status;
        if (fstatat(upper, repository->path, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
            continue;
        json_t *files = json_object();
        FOR_EACH(file, repository->files) {
            FREEING char *const digest =
                destination_store_bytes(destination, file->bytes, file->size);
            json_t *name = json_text(file->name);
            if (json_object_set_new(files, json_string_value(name), json_string(digest)) < 0)
                fail("out of memory");
            json_decref(name);
        }
        destination_add(destination, json_pack("{s:o, s:o}", "repository",
                                               json_text(repository->path), "at_launch", files));
    }
}
