/*
 * This file checks a draft's git objects, and packs those that the host needs.
 *
 * A workload can store any bytes under any object's name, and write any index for a pack. So every
 * object passes `git index-pack`, which names it by its content, before anything looks it up. Those
 * that the host needs then pass it again with `--strict`, which checks their form and their links.
 */
#include "compiler/tools/changes/git/objects.h"

#include <fnmatch.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/tools/changes/git/staged.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/content.h"

/* Old tools wrote objects with these flaws, and many public histories have some. */
#define STRICT_BUT_FOR_OLD_FLAWS                                                                   \
    "--strict=badDate=ignore,badDateOverflow=ignore,badEmail=ignore,badFilemode=ignore,"           \
    "badName=ignore,badTagName=ignore,badTimezone=ignore,missingEmail=ignore,"                     \
    "missingNameBeforeEmail=ignore,missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,"  \
    "missingTaggerEntry=ignore,zeroPaddedDate=ignore,zeroPaddedFilemode=ignore"

static void copy_content(const struct changes *changes, const struct repository *repository,
                         const char *directory, const char *name, const char *digest)
{
    CLOSING const int source = changes_open_content(changes, digest);
    CLOSING const int copy = git_make_file(&repository->git, directory, name);
    FREEING char *const copied = content_digest(source, copy);
    if (copied == NULL)
        fail("cannot write to %s: %m", directory);
}

const char *objects_stage_file(const struct changes *changes, const struct repository *repository,
                               const char *name, const char *digest)
{
    copy_content(changes, repository, repository->staging, name, digest);
    return arena_format(changes->arena, "%s/%s", repository->staging, name);
}

bool objects_take_pack(struct repository *repository, const char *directory, int pack,
                       bool strictly)
{
    const struct git_call call = {
        .directory = directory,
        .words = GIT_WORDS("index-pack", "--stdin", strictly ? STRICT_BUT_FOR_OLD_FLAWS : NULL),
        .input_file = pack};
    return pack >= 0 && git_run(&repository->git, &call).text != NULL;
}

/* The name that a loose object claims by its path, or NULL. */
static const char *loose_name(const struct changes *changes, const char *path)
{
    if (fnmatch("objects/[0-9a-f][0-9a-f]/*", path, FNM_PATHNAME) != 0)
        return NULL;
    const char *name = arena_format(changes->arena, "%.2s%s", path + strlen("objects/"),
                                    path + strlen("objects/xx/"));
    return is_object_name(name) ? name : NULL;
}

static bool take_objects(const struct changes *changes, struct repository *repository)
{
    const char *loose = git_make_temporary(&repository->git, "loose", repository->format, NULL);
    struct buffer names = {.arena = changes->arena};
    FOR_EACH(item, changes->items) {
        const char *path = repository_item_name(repository, item);
        if (path == NULL || item->change.after.type != TYPE_FILE)
            continue;
        const char *name = loose_name(changes, path);
        if (name != NULL) {
            copy_content(changes, repository, loose, path, item->change.after.content);
            buffer_add(&names, name);
            buffer_add(&names, "\n");
        } else if (fnmatch("objects/pack/[!.]*.pack", path, FNM_PATHNAME) == 0) {
            CLOSING const int pack = changes_open_content(changes, item->change.after.content);
            if (!objects_take_pack(repository, repository->staging, pack, false))
                return false;
        }
    }
    if (names.bytes.count == 0)
        return true;
    CLOSING const int pack = git_run_to_file(
        &repository->git,
        &(struct git_call){.directory = loose,
                           .words = GIT_WORDS("pack-objects", "-q", "--stdout", "--window=0"),
                           .input = buffer_text(&names)});
    return objects_take_pack(repository, repository->staging, pack, false);
}

/* In a shallow repository, this list keeps git from looking for the parents that are missing. */
static void stage_shallow(const struct changes *changes, const struct repository *repository)
{
    const char *text = repository_host_text(changes, repository, "shallow");
    const struct item *item =
        changes_find(changes, repository_path(changes, repository, "shallow"));
    if (text != NULL) {
        CLOSING const int file = git_make_file(&repository->git, repository->staging, "shallow");
        must(write_all(file, text, strlen(text)), "write a temporary file");
    } else if (repository->is_new && item != NULL && item->change.after.type == TYPE_FILE &&
               item->change.after.content != NULL) {
        objects_stage_file(changes, repository, "shallow", item->change.after.content);
    }
}

bool objects_stage(const struct changes *changes, struct repository *repository)
{
    repository->staging = git_make_temporary(&repository->git, "staging", repository->format,
                                             repository->on_host ? repository->path : NULL);
    stage_shallow(changes, repository);
    return take_objects(changes, repository);
}

const char *object_type(struct repository *repository, const char *object)
{
    return git_ask(&repository->git, repository->staging, GIT_WORDS("cat-file", "-t", object));
}

const char *objects_without_ref(const struct changes *changes, const struct repository *repository)
{
    struct buffer names = {.arena = changes->arena};
    FOR_EACH(item, changes->items) {
        if (item->repository != repository || item->unwanted ||
            item->change.after.type != TYPE_FILE)
            continue;
        const char *loose = loose_name(changes, item->path + strlen(repository->path) + 1);
        if (loose != NULL)
            buffer_add(&names, arena_format(changes->arena, "%s\n", loose));
        if (item->excluded || !has_suffix(item->path, "_HEAD"))
            continue;
        char *lines = arena_format(changes->arena, "%s",
                                   repository_stored_text(changes, item->change.after.content));
        for (char *line; (line = strsep(&lines, "\n")) != NULL;) {
            const char *name = strsep(&line, "\t");
            if (is_object_name(name))
                buffer_add(&names, arena_format(changes->arena, "%s\n", name));
        }
    }
    return buffer_text(&names);
}

static bool make_pack(struct repository *repository, const char *revisions)
{
    close_owned(&repository->pack);
    repository->pack = git_run_to_file(
        &repository->git, &(struct git_call){.directory = repository->staging,
                                             .words = GIT_WORDS("pack-objects", "-q", "--stdout",
                                                                "--revs", "--delta-base-offset"),
                                             .input = revisions});
    return objects_take_pack(repository, repository->staging, repository->pack, true);
}

bool objects_pack(const struct changes *changes, struct repository *repository)
{
    struct buffer wanted = {.arena = changes->arena};
    FOR_EACH(each, repository->changes) {
        const struct git_change *change = *each;
        if (change->kind != GIT_CHANGE_INDEX && git_change_is_pending(change) &&
            change->after != NULL && is_object_name(change->after))
            buffer_add(&wanted, arena_format(changes->arena, "%s\n", change->after));
    }
    FOR_EACH(checkout, repository->checkouts)
        if (git_change_is_pending(checkout->index))
            staged_add_blobs(&checkout->entries, &wanted);
    const char *others = objects_without_ref(changes, repository);
    if (wanted.bytes.count == 0 && *others == '\0')
        return true;
    FOR_EACH(ref, repository->refs_on_host)
        if (is_object_name(ref->value))
            buffer_add(&wanted, arena_format(changes->arena, "^%s\n", ref->value));
    /* A flaw in an object that no ref needs is no reason to refuse the rest. */
    const char *needed = buffer_text(&wanted);
    return (*others != '\0' &&
            make_pack(repository, arena_format(changes->arena, "%s%s", others, needed))) ||
           make_pack(repository, needed);
}
