/*
 * This file reads the manifest of a changes directory, refuses one that is damaged, and sorts its
 * items.
 */
#include "compiler/tools/changes/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "compiler/tools/changes/git/repository.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/content.h"
#include "enforcer/lib/match/path.h"

struct reader {
    struct changes *changes;
    FILE *manifest;
    size_t line;
};

static _Noreturn void damaged(const struct reader *reader)
{
    fail("%s/" CHANGES_MANIFEST " is damaged at line %zu", reader->changes->name, reader->line);
}

static json_t *next_record(struct reader *reader)
{
    FREEING char *text = NULL;
    size_t capacity = 0;
    const ssize_t length = getline(&text, &capacity, reader->manifest);
    if (length <= 0 || text[length - 1] != '\n')
        fail("the changes in %s are incomplete: the run is still going, or could not write them",
             reader->changes->name);
    reader->line++;
    json_t *record = json_loadb(text, (size_t)length, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(record))
        damaged(reader);
    return record;
}

static void read_header(struct reader *reader)
{
    json_t *header = next_record(reader);
    const json_int_t version = json_integer_value(json_object_get(header, "ambit-changes"));
    const char *id = json_string_value(json_object_get(header, "id"));
    if (version > CHANGES_VERSION_GIT)
        fail("%s has format %lld, and this Ambit reads format %d; use a newer one",
             reader->changes->name, version, CHANGES_VERSION_GIT);
    if (version < CHANGES_VERSION_PLAIN || id == NULL || !is_hexadecimal(id, CHANGES_ID_LENGTH))
        damaged(reader);
    reader->changes->id = arena_copy(reader->changes->arena, id, CHANGES_ID_LENGTH);
    reader->changes->version = version;
    json_decref(header);
}

/* Moves a text from the heap to the arena. */
static const char *adopt(struct arena *arena, const char *text)
{
    const char *copy = text == NULL ? NULL : arena_copy(arena, text, strlen(text));
    free((char *)text);
    return copy;
}

static void add_draft(const struct reader *reader, const json_t *name, const json_t *checkout)
{
    struct changes *changes = reader->changes;
    const char *rule = adopt(changes->arena, record_unescape(json_string_value(checkout)));
    const char *root = adopt(changes->arena, record_unescape(json_string_value(name)));
    if (root == NULL || root[0] != '/' || !is_plain_path(root + 1) ||
        (checkout != NULL && rule == NULL))
        damaged(reader);
    *APPEND(changes->arena, changes->roots) = root;
    text_map_add(changes->arena, &changes->checkout_rules, root, rule);
    text_map_sort(&changes->checkout_rules);
}

static void add_item(const struct reader *reader, json_t *record)
{
    struct changes *changes = reader->changes;
    struct item *item = APPEND(changes->arena, changes->items);
    struct change *change = &item->change;
    if (changes->roots.count == 0 || !record_to_change(record, change))
        damaged(reader);
    const char **const texts[] = {&change->path, &change->before.content, &change->after.content,
                                  &change->protector, &change->fault};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = adopt(changes->arena, *texts[i]);
    item->root = changes->roots.items[changes->roots.count - 1];
    item->path = arena_format(changes->arena, "%s/%s", item->root, change->path);
}

static const char *take_path(const struct reader *reader, const char *text)
{
    const char *path = adopt(reader->changes->arena, record_unescape(text));
    if (path == NULL || !is_plain_path(path))
        damaged(reader);
    return path;
}

static void add_repository(const struct reader *reader, json_t *record)
{
    struct changes *changes = reader->changes;
    const char *name = NULL;
    json_t *files = NULL;
    if (changes->version < CHANGES_VERSION_GIT || changes->roots.count == 0 ||
        json_unpack(record, "{s:s, s:o !}", "repository", &name, "at_launch", &files) < 0 ||
        !json_is_object(files))
        damaged(reader);
    text_map at_launch = {0};
    for (void *file = json_object_iter(files); file != NULL;
         file = json_object_iter_next(files, file)) {
        const char *digest = json_string_value(json_object_iter_value(file));
        if (digest == NULL || !is_hexadecimal(digest, DIGEST_LENGTH))
            damaged(reader);
        text_map_add(changes->arena, &at_launch, take_path(reader, json_object_iter_key(file)),
                     arena_copy(changes->arena, digest, DIGEST_LENGTH));
    }
    text_map_sort(&at_launch);
    const char *root = changes->roots.items[changes->roots.count - 1];
    repository_add(changes, root,
                   strcmp(name, ".") == 0
                       ? root
                       : arena_format(changes->arena, "%s/%s", root, take_path(reader, name)),
                   &at_launch);
}

static void read_records(struct reader *reader)
{
    for (bool ended = false; !ended;) {
        json_t *record = next_record(reader);
        const json_t *end = json_object_get(record, "end");
        const json_t *draft = json_object_get(record, "draft");
        ended = end != NULL;
        if (draft != NULL)
            add_draft(reader, draft, json_object_get(record, "checkout"));
        else if (json_object_get(record, "repository") != NULL)
            add_repository(reader, record);
        else if (!ended)
            add_item(reader, record);
        else if (json_integer_value(end) != (json_int_t)reader->line - 2 ||
                 fgetc(reader->manifest) != EOF)
            damaged(reader);
        json_decref(record);
    }
}

static int compare_items(const void *left, const void *right)
{
    return grant_compare(&(struct grant){.path = ((const struct item *)left)->path},
                         &(struct grant){.path = ((const struct item *)right)->path});
}

static void sort_items(struct changes *changes)
{
    if (changes->items.count > 0)
        qsort(changes->items.items, changes->items.count, sizeof(struct item), compare_items);
    for (size_t i = 1; i < changes->items.count; i++)
        if (compare_items(&changes->items.items[i - 1], &changes->items.items[i]) == 0)
            fail("%s is damaged: it lists %s twice", changes->name, changes->items.items[i].path);
}

struct changes changes_read(struct arena *arena, const char *path, bool to_apply)
{
    struct changes changes = {.arena = arena, .name = path};
    changes.directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (changes.directory < 0)
        fail("cannot open %s: %m", path);
    const int manifest = content_open(changes.directory, CHANGES_MANIFEST);
    if (manifest < 0 && errno == ENOENT)
        fail("%s holds no changes; name a directory that `--changes` made", path);
    struct reader reader = {&changes, manifest < 0 ? NULL : fdopen(manifest, "r"), 0};
    if (reader.manifest == NULL)
        fail("cannot open %s/" CHANGES_MANIFEST ": %m", path);
    must(flock(changes.directory, to_apply ? LOCK_EX : LOCK_SH), "lock the changes");

    read_header(&reader);
    read_records(&reader);
    (void)fclose(reader.manifest);
    sort_items(&changes);
    changes.content = openat(changes.directory, CHANGES_CONTENT, O_DIRECTORY | O_CLOEXEC);
    changes.interrupted = faccessat(changes.directory, CHANGES_MARKER, F_OK, 0) == 0;
    repositories_read(&changes);
    return changes;
}

int changes_open_content(const struct changes *changes, const char *digest)
{
    const int file = content_open(changes->content, digest);
    FREEING char *const found = file < 0 ? NULL : content_digest(file, -1);
    if (found == NULL || strcmp(found, digest) != 0 || lseek(file, 0, SEEK_SET) != 0)
        fail("%s is damaged: " CHANGES_CONTENT "/%s is %s; nothing was applied", changes->name,
             digest, found == NULL ? "missing" : "not what the run left");
    return file;
}

struct item *changes_lookup(const struct changes *changes, const char *path)
{
    if (changes->items.count == 0)
        return NULL;
    return bsearch(&(struct item){.path = path}, changes->items.items, changes->items.count,
                   sizeof(struct item), compare_items);
}

struct item *changes_find(const struct changes *changes, const char *path)
{
    struct item *item = changes_lookup(changes, path);
    return item == NULL || item->excluded ? NULL : item;
}

static bool exclude_tree(struct changes *changes, const char *tree)
{
    bool found = repositories_exclude(changes, tree);
    FOR_EACH(item, changes->items) {
        if (path_within(tree[0] == '/' ? item->path : item->change.path, tree)) {
            item->excluded = item->unwanted = true;
            item->left_out = NULL;
            found = true;
        }
    }
    return found;
}

/* A name that cannot be typed may be given as it is shown. */
bool changes_exclude(struct changes *changes, const char *path)
{
    path += strncmp(path, "./", 2) == 0 ? 2 : 0;
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    const char *typed = arena_copy(changes->arena, path, length);
    FREEING char *const unescaped = record_unescape(typed);
    return exclude_tree(changes, typed) || (unescaped != NULL && exclude_tree(changes, unescaped));
}

void changes_warn(const struct changes *changes, const char *root, const char *reason,
                  const char **warning, const char **refusal)
{
    const char *rule = text_map_get(&changes->checkout_rules, root);
    if (reason == NULL || *warning != NULL || *refusal != NULL)
        return;
    if (rule == NULL)
        *warning = reason;
    else
        *refusal = arena_format(changes->arena, "it breaks %s: %s", rule, reason);
}

bool is_change(const struct item *item)
{
    return !item->interpreted &&
           (item->change.fault != NULL || !state_equal(&item->change.before, &item->change.after));
}
