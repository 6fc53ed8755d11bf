/* `ambit kept` lists the entries of the state folder, or deletes some. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "compiler/base/json_output.h"
#include "compiler/base/launcher.h"
#include "compiler/cli/command.h"
#include "compiler/cli/stored_entries.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/lib/formats/state/folder.h"
#include "enforcer/lib/formats/state/tree.h"

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static uint64_t bytes_in(int entry)
{
    int error = 0;
    uint64_t bytes = 0;
    kept_nodes nodes = kept_list(&(struct kept_tree){.root = entry, .top = STATE_FILES}, &error);
    FOR_EACH(node, nodes)
        bytes += S_ISREG(node->status.st_mode) ? (uint64_t)node->status.st_blocks * 512 : 0;
    kept_free(&nodes);
    return bytes;
}

/* An entry whose description is missing or damaged is still listed, so that it can be deleted. */
static json_t *describe(struct arena *arena, const char *folder, int entries, const char *id)
{
    struct stat status = {0};
    struct tm parts;
    char used[32] = "";
    CLOSING const int entry = kept_open(entries, id, O_RDONLY | O_DIRECTORY);
    CLOSING const int file = kept_open(entry, STATE_ABOUT, O_RDONLY | O_NONBLOCK);
    json_t *about = file >= 0 && fstat(file, &status) == 0 ? json_loadfd(file, 0, NULL) : NULL;
    json_t *params = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(about, "params"), name, value)
        if (json_is_string(value))
            json_object_set_new(params, shown(arena, name),
                                json_string(shown(arena, json_string_value(value))));
    (void)strftime(used, sizeof(used), "%FT%TZ", gmtime_r(&status.st_mtime, &parts));
    const bool in_use = entry_is_in_use(entry);
    json_t *item = json_pack(
        "{so ss so ss sb sI so}", "id", json_text(id), "policy",
        shown(arena, entry_text(about, "policy")), "params", params, "used", used, "in_use", in_use,
        "bytes", (json_int_t)bytes_in(entry), "directory",
        json_text(arena_format(arena, "%s/" STATE_ENTRIES "/%s/" STATE_FILES, folder, id)));
    json_decref(about);
    return item;
}

static void print_entry(const json_t *item)
{
    const char *name = NULL;
    json_t *value = NULL;
    const bool in_use = json_is_true(json_object_get(item, "in_use"));
    (void)printf("%s  %.1f MiB  %s%.10s", entry_text(item, "id"),
                 json_number_value(json_object_get(item, "bytes")) / (1 << 20),
                 in_use ? "in use" : "last used ", in_use ? "" : entry_text(item, "used"));
    json_object_foreach(json_object_get(item, "params"), name, value)
        (void)printf("  %s=%s", name, json_string_value(value));
    (void)putchar('\n');
}

static int list(struct arena *arena, const char *folder, int entries, bool as_json)
{
    struct dirent **names = NULL;
    const char *path = arena_format(arena, "%s/" STATE_ENTRIES, folder);
    const int count =
        entries < 0 ? 0 : must(scandir(path, &names, is_visible, alphasort), "list what is kept");
    json_t *items = json_array();
    for (int i = 0; i < count; i++) {
        json_array_append_new(items, describe(arena, folder, entries, names[i]->d_name));
        free(names[i]);
    }
    free(names);
    if (as_json) {
        print_document(json_pack("{so so}", "folder", json_text(folder), "kept", items), stdout);
        return STATUS_YES;
    }
    for (size_t i = 0; i < json_array_size(items); i++)
        print_entry(json_array_get(items, i));
    if (count == 0)
        (void)printf("Nothing is kept in %s.\n", shown(arena, folder));
    json_decref(items);
    return STATUS_YES;
}

/* A run holds a shared lock on its entry, so no workload changes the files meanwhile. */
static int delete_entry(const struct invocation *call, int entries, const char *id)
{
    const bool is_name = entries >= 0 && id[0] != '.' && strchr(id, '/') == NULL;
    CLOSING const int entry = is_name ? kept_open(entries, id, O_RDONLY | O_DIRECTORY) : -1;
    if (entry < 0 && (!is_name || errno == ENOENT))
        return command_fail(call, "nothing is kept as `%s`; `ambit kept` lists the names", id);
    if (entry >= 0 && flock(entry, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return command_fail(call, "a run is using `%s`; end it first", id);
    if (entry < 0 || kept_empty(entry) < 0 || unlinkat(entries, id, AT_REMOVEDIR) < 0)
        return command_fail(call, "cannot delete `%s`: %s", id, strerror(errno));
    return STATUS_YES;
}

static int run(const struct invocation *call)
{
    struct entries_config config;
    if (!entries_read_options(call, "state", "names", &config))
        return STATUS_CANNOT_ANSWER;

    fail_as("ambit kept", STATUS_CANNOT_ANSWER);
    FREEING char *const path = state_folder_path(
        &(struct launch){.options.state = config.folder, .home = launcher_home(call->arena)});
    CLOSING const int folder = state_folder_open(path, false);
    CLOSING const int entries = folder < 0 ? -1 : state_entries_open(folder, path);
    if (!config.deletes)
        return list(call->arena, path, entries, config.as_json);
    int status = STATUS_YES;
    for (int i = optind; i < call->argc; i++)
        if (delete_entry(call, entries, call->argv[i]) != STATUS_YES)
            status = STATUS_CANNOT_ANSWER;
    return status;
}

const struct command command_kept = {
    .name = "kept",
    .summary = "List or delete what `keep` rules have kept",
    .usage = "[--state DIR] [--json | --delete ID...]",
    .details = "Each policy name and workspace has one entry in the state folder.\n\n"
               "  --state DIR  the state folder, if it is not ~/" STATE_FOLDER "\n"
               "  --json       print the list as JSON\n"
               "  --delete     delete these entries, unless a run is using them\n",
    .example = "ambit kept --json",
    .run = run,
};
