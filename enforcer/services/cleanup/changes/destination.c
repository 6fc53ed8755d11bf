/*
 * This file claims the changes directory, checks that the workload cannot write to it, and adds
 * records and content to it. The clean-up calls it with the caller's rights over files.
 */
#include "enforcer/services/cleanup/changes/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/content.h"
#include "enforcer/lib/formats/changes/record.h"
#include "enforcer/lib/formats/changes/snapshot.h"

#define PARTIAL "partial"

enum {
    NEW_FILE = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC
};

static int check(const struct destination *destination, long result, const char *action)
{
    if (result < 0)
        fail("--changes %s: cannot %s: %m", destination->path, action);
    return (int)result;
}

/* Where the last name of `path` lies, whether it exists or not, and whatever it is a link to. */
static char *locate(const struct destination *destination, const char *path)
{
    FREEING char *const head = format_text("%s", path);
    FREEING char *const tail = format_text("%s", path);
    FREEING char *const parent = realpath(dirname(head), NULL);
    if (parent == NULL)
        fail("--changes %s: cannot reach its parent: %m", destination->path);
    return format_text("%s/%s", strcmp(parent, "/") == 0 ? "" : parent, basename(tail));
}

/* Scratch space is the workload's own, whatever the host has at that path. */
static void refuse_if_writable(const struct destination *destination, const struct view *view,
                               const char *path)
{
    const struct grant *tree = match_path(&view->grants, path).tree;
    if (tree != NULL && (kind_writes_host(tree->entry.kind) || kind_is_draft(tree->entry.kind)))
        fail_rule(&view->roots.launch->bundle.policy, tree->entry.origin,
                  "--changes %s: the workload can write to %s; choose a directory outside it",
                  destination->path, tree->path);
}

/* A link on the way counts too: the workload could point it at changes of its own making. */
static void refuse_links(const struct destination *destination, const struct view *view,
                         const char *path)
{
    for (size_t length = 1; length <= strlen(path); length++) {
        FREEING char *const prefix = format_text("%.*s", (int)length, path);
        FREEING char *const target = strchr("/", path[length]) == NULL || path[length - 1] == '/'
                                         ? NULL
                                         : state_content(AT_FDCWD, prefix, TYPE_SYMLINK);
        if (target == NULL)
            continue;
        FREEING char *const link = locate(destination, prefix);
        refuse_if_writable(destination, view, link);
        FREEING char *const next = target[0] == '/' ? format_text("%s", target)
                                                    : format_text("%s/%s", dirname(link), target);
        refuse_links(destination, view, next);
    }
}

static void open_empty(struct destination *destination, const struct view *view)
{
    FREEING char *real = realpath(destination->path, NULL);
    check(destination, real == NULL && errno != ENOENT ? -1 : 0, "reach it");
    real = real != NULL ? real : locate(destination, destination->path);
    refuse_if_writable(destination, view, real);
    refuse_links(destination, view, destination->path); /* they resolve, so they form no loop */

    destination->made = mkdir(real, S_IRWXU) == 0;
    check(destination, destination->made || errno == EEXIST ? 0 : -1, "make it");
    DIR *listing = listing_open(AT_FDCWD, real);
    if (listing == NULL)
        fail("--changes %s: cannot open it: %m", destination->path);
    if (listing_next(listing) != NULL)
        fail("--changes %s: the directory is not empty; name a new one", destination->path);
    destination->directory = check(destination, dup(dirfd(listing)), "open it");
    closedir(listing);
}

struct destination destination_claim(const struct view *view, const char *path, int version)
{
    struct destination destination = {.path = path};
    umask(S_IRWXG | S_IRWXO);
    open_empty(&destination, view);
    const int directory = destination.directory;
    destination.manifest = check(&destination, openat(directory, CHANGES_MANIFEST, NEW_FILE, 0600),
                                 "make the manifest");
    check(&destination, mkdirat(directory, CHANGES_CONTENT, S_IRWXU), "write to it");
    destination.content = check(
        &destination, openat(directory, CHANGES_CONTENT, O_DIRECTORY | O_NOFOLLOW), "open it");

    uint64_t id = 0;
    must(getrandom(&id, sizeof(id), 0), "choose a name for the changes");
    destination_add(&destination, json_pack("{s:i, s:o}", "ambit-changes", version, "id",
                                            json_sprintf("%016" PRIx64, id)));
    destination.records = 0;
    return destination;
}

void destination_release(const struct destination *destination)
{
    unlinkat(destination->directory, CHANGES_MANIFEST, 0);
    unlinkat(destination->directory, CHANGES_CONTENT, AT_REMOVEDIR);
    if (destination->made)
        rmdir(destination->path);
}

size_t destination_add(struct destination *destination, json_t *record)
{
    FREEING char *const text = json_dumps(record, JSON_COMPACT);
    json_decref(record);
    if (text == NULL)
        fail("out of memory");
    FREEING char *const line = format_text("%s\n", text);
    check(destination, write_all(destination->manifest, line, strlen(line)), "write the manifest");
    destination->records++;
    return strlen(line);
}

char *destination_store(const struct destination *destination, int file, const char *unwanted)
{
    const int content = destination->content;
    CLOSING const int copy = openat(content, PARTIAL, NEW_FILE, 0600);
    char *digest = copy < 0 ? NULL : content_digest(file, copy);
    const bool wanted = digest != NULL && (unwanted == NULL || strcmp(digest, unwanted) != 0);
    if (wanted && renameat(content, PARTIAL, content, digest) == 0)
        return digest;
    const int error = errno;
    unlinkat(content, PARTIAL, 0);
    if (wanted)
        free(digest);
    errno = error;
    return wanted ? NULL : digest;
}

char *destination_store_bytes(const struct destination *destination, const char *bytes, size_t size)
{
    const int content = destination->content;
    CLOSING const int copy =
        check(destination, openat(content, PARTIAL, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
              "write to it");
    check(destination, write_all(copy, bytes, size), "write to it");
    char *digest = content_digest(copy, -1);
    check(destination, digest == NULL ? -1 : renameat(content, PARTIAL, content, digest),
          "write to it");
    return digest;
}

void destination_finish(struct destination *destination)
{
    destination_add(destination, json_pack("{s:I}", "end", (json_int_t)destination->records));
}
