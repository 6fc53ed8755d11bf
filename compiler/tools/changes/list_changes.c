/* This file lists changes, one a line or as JSON, and marks those that deserve a closer look. */
#include "compiler/tools/changes/list_changes.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/json_output.h"
#include "compiler/base/text.h"
#include "compiler/tools/changes/git/list_repository.h"
#include "enforcer/lib/formats/changes/content.h"
#include "enforcer/lib/formats/json.h"

enum {
    JSON_VERSION = 1
};

static const char *kind_of(const struct change *change)
{
    if (change->before.type == TYPE_ABSENT)
        return "added";
    if (change->after.type == TYPE_ABSENT)
        return "deleted";
    return change->before.type == change->after.type ? "modified" : "replaced";
}

static bool is_executable(const struct state *state)
{
    return state->type == TYPE_FILE && (state->mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0;
}

static bool is_script(const struct changes *changes, const struct change *change)
{
    static const char *const endings[] = {".sh", ".bash", ".zsh", ".fish", ".envrc", ".py", ".pl",
                                          ".rb", ".js",   ".mjs", ".cjs",  ".ps1",   ".bat"};
    if (change->after.type != TYPE_FILE || change->after.content == NULL)
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (change->before.type != TYPE_FILE && has_suffix(change->path, endings[i]))
            return true;
    char start[2];
    CLOSING const int file = content_open(changes->content, change->after.content);
    return file >= 0 && read(file, start, 2) == 2 && memcmp(start, "#!", 2) == 0;
}

static json_t *flags_of(const struct changes *changes, const struct item *item)
{
    const struct change *change = &item->change;
    json_t *flags = json_array();
    if (is_executable(&change->after))
        json_array_append_new(
            flags, json_string(is_executable(&change->before) ? "executable" : "new executable"));
    if (is_script(changes, change))
        json_array_append_new(
            flags, json_string(change->before.type == TYPE_FILE ? "script" : "new script"));
    if (item->warning != NULL)
        json_array_append_new(flags, json_string("directs git"));
    return flags;
}

/* As in the manifest, so that `--exclude` can tell an escape from a backslash. */
void listing_put(const char *before, const char *text)
{
    json_t *escaped = json_text(text);
    (void)printf("%s%s", before, json_string_value(escaped));
    json_decref(escaped);
}

static bool is_selected(const struct outcome *outcome, enum selection selection)
{
    if (selection == LIST_REFUSED)
        return outcome->refusal != NULL;
    return selection == LIST_ALL || outcome->left_out != NULL ||
           (!outcome->excluded && !outcome->done);
}

bool listing_begin(struct listing *listing, const char *verb, const struct outcome *outcome)
{
    if (!is_selected(outcome, listing->selection))
        return false;
    if (listing->heading != NULL) {
        listing_put("", listing->heading);
        (void)putchar('\n');
    }
    listing->heading = NULL;
    listing->count += listing->selection == LIST_ALL || outcome->left_out == NULL;
    (void)printf("  %-8s  ", verb);
    return true;
}

void listing_end(const struct listing *listing, const struct outcome *outcome)
{
    if (listing->selection == LIST_ALL && outcome->done)
        (void)fputs("  (on the host already)", stdout);
    if (outcome->refusal != NULL)
        listing_put("\n            refused: ", outcome->refusal);
    if (outcome->warning != NULL)
        listing_put("\n            warning: ", outcome->warning);
    if (outcome->left_out != NULL)
        listing_put("\n            left out: ", outcome->left_out);
    (void)putchar('\n');
}

static void list_item(struct listing *listing, const struct item *item)
{
    const struct change *change = &item->change;
    const struct outcome outcome = {item->excluded, item->done, item->refusal, item->left_out,
                                    item->warning};
    const struct state *state =
        change->after.type == TYPE_ABSENT ? &change->before : &change->after;
    if (!listing_begin(listing, kind_of(change), &outcome))
        return;
    listing_put("", change->path);
    if (state->type == TYPE_DIRECTORY)
        (void)putchar('/');
    if (change->after.type == TYPE_SYMLINK && change->after.content != NULL)
        listing_put(" -> ", change->after.content);
    if (change->before.type == change->after.type && change->before.mode != change->after.mode)
        (void)printf("  (mode %o to %o)", change->before.mode, change->after.mode);
    json_t *flags = flags_of(listing->changes, item);
    for (size_t i = 0; i < json_array_size(flags); i++)
        (void)printf("  [%s]", json_string_value(json_array_get(flags, i)));
    json_decref(flags);
    listing_end(listing, &outcome);
}

size_t changes_list(const struct changes *changes, enum selection selection)
{
    struct listing listing = {.changes = changes, .selection = selection};
    FOR_EACH(root, changes->roots) {
        listing.heading = *root;
        FOR_EACH(item, changes->items)
            if (item->root == *root &&
                (is_change(item) || (selection == LIST_REFUSED && item->refusal != NULL)))
                list_item(&listing, item);
        FOR_EACH(repository, changes->repositories)
            if ((*repository)->root == *root)
                repository_list(*repository, &listing);
    }
    return listing.count;
}

json_t *json_text_or_null(const char *text)
{
    return text == NULL ? json_null() : json_text(text);
}

static json_t *json_of_item(const struct changes *changes, const struct item *item)
{
    const struct change *change = &item->change;
    return json_pack(
        "{s:o, s:s, s:o, s:o, s:o, s:b, s:o, s:o, s:o}", "path", json_text(change->path), "change",
        kind_of(change), "before", record_of_state(&change->before), "after",
        record_of_state(&change->after), "flags", flags_of(changes, item), "applied", item->done,
        "refusal", json_text_or_null(item->refusal), "left_out", json_text_or_null(item->left_out),
        "warning", json_text_or_null(item->warning));
}

void changes_list_json(const struct changes *changes)
{
    json_t *drafts = json_array();
    FOR_EACH(root, changes->roots) {
        json_t *list = json_array();
        FOR_EACH(item, changes->items)
            if (item->root == *root && is_change(item))
                json_array_append_new(list, json_of_item(changes, item));
        json_t *repositories = json_array();
        FOR_EACH(repository, changes->repositories) {
            json_t *entry =
                (*repository)->root == *root ? repository_json(changes, *repository) : NULL;
            if (entry != NULL)
                json_array_append_new(repositories, entry);
        }
        json_array_append_new(drafts, json_pack("{s:o, s:o, s:o}", "path", json_text(*root),
                                                "changes", list, "repositories", repositories));
    }
    print_document(json_pack("{s:i, s:o}", "version", JSON_VERSION, "drafts", drafts), stdout);
}
