/* `ambit images` lists the images in the store, or deletes some. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "compiler/base/json_output.h"
#include "compiler/cli/command.h"
#include "compiler/tools/images/store.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/lib/formats/state/tree.h"

enum {
    SHORTEST_PREFIX = 8
};

static const char *text_of(const json_t *item, const char *key)
{
    const char *text = json_string_value(json_object_get(item, key));
    return text != NULL ? text : "";
}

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
    const bool in_use = flock(image, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    (void)flock(image, LOCK_UN);
    json_t *item = json_pack(
        "{so ss+ so so so sI sI sb so}", "name", json_text(text_of(about, "name")), "digest",
        "sha256:", hex, "manifest", json_text(text_of(about, "manifest")), "platform",
        json_text(text_of(about, "platform")), "pulled", json_text(text_of(about, "pulled")),
        "bytes", number_of(about, "bytes"), "files", number_of(about, "files"), "in_use", in_use,
        "directory", json_text(arena_format(arena, "%s/%s/" IMAGE_ROOT, store->path, path)));
    json_decref(about);
    return item;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int list(const struct store *store, bool as_json)
{
    const text_list digests = store_list(store);
    json_t *items = json_array();
    if (digests.count > 0)
        qsort((void *)digests.items, digests.count, sizeof(*digests.items), compare_texts);
    FOR_EACH(hex, digests)
        json_array_append_new(items, describe(store, *hex));
    if (as_json) {
        print_document(json_pack("{so so}", "store", json_text(store->path), "images", items),
                       stdout);
        return STATUS_YES;
    }
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        (void)printf("%s@%s  %.1f MiB  pulled %.10s%s\n", text_of(item, "name"),
                     text_of(item, "digest"), (double)number_of(item, "bytes") / (1 << 20),
                     text_of(item, "pulled"),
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
    static const struct option options[] = {{"store", required_argument, NULL, 's'},
                                            {"delete", no_argument, NULL, 'd'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    const char *named = NULL;
    bool deletes = false;
    bool as_json = false;
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        named = option == 's' ? optarg : named;
        deletes = deletes || option == 'd';
        as_json = as_json || option == 'j';
    }
    if (deletes && as_json)
        return command_misused(call, "choose `--delete` or `--json`");
    if (deletes != (optind < call->argc))
        return command_misused(call, deletes ? "name what to delete, as `ambit images` lists it"
                                             : "only `--delete` takes digests");

    fail_as("ambit images", STATUS_CANNOT_ANSWER);
    const struct store store = store_find(call->arena, named);
    if (!deletes)
        return list(&store, as_json);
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
