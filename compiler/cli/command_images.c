/* `ambit images` lists the images in the store, or deletes some. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/json_output.h"
#include "compiler/cli/command.h"
#include "compiler/cli/stored_entries.h"
#include "compiler/tools/images/store.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/lib/formats/state/tree.h"

enum {
    SHORTEST_PREFIX = 8
};

static json_int_t number_of(const json_t *item, const char *key)
{
    return json_integer_value(json_object_get(item, key));
}

/* An image whose description is missing or damaged is still listed, so that it can be deleted. */
static json_t *describe(const struct store *store, const char *hex)
{
    struct arena *arena = store->arena;
    const char *path = arena_format(arena, IMAGE_STORE_IMAGES "/%s", hex);
    CLOSING const int image = kept_open(store->directory, path, O_RDONLY | O_DIRECTORY);
    CLOSING const int file = kept_open(image, IMAGE_ABOUT, O_RDONLY | O_NONBLOCK);
    json_t *about = file >= 0 ? json_loadfd(file, 0, NULL) : NULL;
    const bool in_use = entry_is_in_use(image);
    json_t *item = json_pack(
        "{so ss+ so so so sI sI sb so}", "name", json_text(entry_text(about, "name")), "digest",
        "sha256:", hex, "manifest", json_text(entry_text(about, "manifest")), "platform",
        json_text(entry_text(about, "platform")), "pulled", json_text(entry_text(about, "pulled")),
        "bytes", number_of(about, "bytes"), "files", number_of(about, "files"), "in_use", in_use,
        "directory", json_text(arena_format(arena, "%s/%s/" IMAGE_ROOT, store->path, path)));
    json_decref(about);
    return item;
}

static int list(const struct store *store, bool as_json)
{
    const text_list digests = store_list(store);
    json_t *items = json_array();
    if (digests.count > 0)
        qsort((void *)digests.items, digests.count, sizeof(*digests.items), compare_texts_at);
    FOR_EACH(hex, digests)
        json_array_append_new(items, describe(store, *hex));
    if (as_json) {
        print_document(json_pack("{so so}", "store", json_text(store->path), "images", items),
                       stdout);
        return STATUS_YES;
    }
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        (void)printf("%s@%s  %.1f MiB  pulled %.10s%s\n", entry_text(item, "name"),
                     entry_text(item, "digest"), (double)number_of(item, "bytes") / (1 << 20),
                     entry_text(item, "pulled"),
                     json_is_true(json_object_get(item, "in_use")) ? "  in use" : "");
    }
    if (digests.count == 0)
        (void)printf("There is no image in %s.\n", shown(store->arena, store->path));
    json_decref(items);
    return STATUS_YES;
}

/* `word` is a digest or its start, with or without what stands before it in a policy. */
static int delete_image(const struct invocation *call, const struct store *store, const char *word)
{
    const char *marked = strstr(word, "sha256:");
    const char *start = marked != NULL ? marked + strlen("sha256:") : word;
    const char *found = NULL;
    if (strlen(start) < SHORTEST_PREFIX || start[strspn(start, "0123456789abcdef")] != '\0')
        return command_fail(
            call, "`%s` is not a digest, or its first %d digits or more; `ambit images` lists them",
            word, SHORTEST_PREFIX);
    const text_list digests = store_list(store);
    FOR_EACH(hex, digests) {
        if (has_prefix(*hex, start) && found != NULL)
            return command_fail(call, "several digests start with `%s`; give more digits", start);
        found = has_prefix(*hex, start) ? *hex : found;
    }
    if (found == NULL)
        return command_fail(call, "there is no image `%s` in %s", word, store->path);
    if (!store_remove(store, found))
        return command_fail(call, "a run or a pull is using `%s`; end it first", word);
    return STATUS_YES;
}

static int run(const struct invocation *call)
{
    struct entries_config config;
    if (!entries_read_options(call, "store", "digests", &config))
        return STATUS_CANNOT_ANSWER;

    fail_as("ambit images", STATUS_CANNOT_ANSWER);
    const struct store store = store_find(call->arena, config.folder);
    if (!config.deletes)
        return list(&store, config.as_json);
    int status = STATUS_YES;
    if (store.directory >= 0)
        store_sweep(&store);
    for (int i = optind; i < call->argc; i++)
        if (delete_image(call, &store, call->argv[i]) != STATUS_YES)
            status = STATUS_CANNOT_ANSWER;
    return status;
}

const struct command command_images = {
    .name = "images",
    .summary = "List or delete the images that have been pulled",
    .usage = "[--store DIR] [--json | --delete DIGEST...]",
    .details = "The store is " IMAGE_STORE_OF_ROOT " for root, and else\n"
               "~/" IMAGE_STORE_IN_HOME ".\n\n"
               "  --store DIR  use another store\n"
               "  --json       print the list as JSON\n"
               "  --delete     delete these images, unless a run is using them. The first\n"
               "               8 digits of a digest are enough\n",
    .example = "ambit images --json",
    .run = run,
};
