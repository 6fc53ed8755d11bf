/* This file lists changes, one a line or as JSON, and marks those that deserve a closer look. */
#include "compiler/tools/changes/list_changes.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/json_output.h"
#include "compiler/base/text.h"
#include "enforcer/lib/formats/changes/content.h"
#include "enforcer/lib/formats/json.h"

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

static json_t *flags_of(const struct changes *changes, const struct change *change)
{
    json_t *flags = json_array();
    if (is_executable(&change->after))
        json_array_append_new(
            flags, json_string(is_executable(&change->before) ? "executable" : "new executable"));
    if (is_script(changes, change))
        json_array_append_new(
            flags, json_string(change->before.type == TYPE_FILE ? "script" : "new script"));
    return flags;
}

/* As in the manifest, so that `--exclude` can tell an escape from a backslash. */
static void put_text(const char *before, const char *text)
{
    json_t *escaped = json_text(text);
    (void)printf("%s%s", before, json_string_value(escaped));
    json_decref(escaped);
}

static void list_item(const struct changes *changes, const struct item *item, bool with_progress)
{
    const struct change *change = &item->change;
    const struct state *state =
        change->after.type == TYPE_ABSENT ? &change->before : &change->after;
    (void)printf("  %-8s", kind_of(change));
    put_text("  ", change->path);
    if (state->type == TYPE_DIRECTORY)
        (void)putchar('/');
    if (change->after.type == TYPE_SYMLINK && change->after.content != NULL)
        put_text(" -> ", change->after.content);
    if (change->before.type == change->after.type && change->before.mode != change->after.mode)
        (void)printf("  (mode %o to %o)", change->before.mode, change->after.mode);
    json_t *flags = flags_of(changes, change);
    for (size_t i = 0; i < json_array_size(flags); i++)
        (void)printf("  [%s]", json_string_value(json_array_get(flags, i)));
    json_decref(flags);
    if (with_progress && item->done)
        (void)fputs("  (on the host already)", stdout);
    if (item->refusal != NULL)
        put_text("\n            refused: ", item->refusal);
    (void)putchar('\n');
}

static bool is_selected(const struct item *item, enum selection selection)
{
    if (selection == LIST_REFUSED)
        return item->refusal != NULL;
    return is_change(item) && (selection == LIST_ALL || (!item->excluded && !item->done));
}

size_t changes_list(const struct changes *changes, enum selection selection)
{
    size_t count = 0;
    FOR_EACH(root, changes->roots) {
        const size_t earlier = count;
        FOR_EACH(item, changes->items) {
            if (item->root != *root || !is_selected(item, selection))
                continue;
            if (count++ == earlier) {
                put_text("", *root);
                (void)putchar('\n');
            }
            list_item(changes, item, selection == LIST_ALL);
        }
    }
    return count;
}

static json_t *json_of_item(const struct changes *changes, const struct item *item)
{
    const struct change *change = &item->change;
    return json_pack("{s:o, s:s, s:o, s:o, s:o, s:b, s:o}", "path", json_text(change->path),
                     "change", kind_of(change), "before", record_of_state(&change->before), "after",
                     record_of_state(&change->after), "flags", flags_of(changes, change), "applied",
                     item->done, "refusal",
                     item->refusal == NULL ? json_null() : json_text(item->refusal));
}

void changes_list_json(const struct changes *changes)
{
    json_t *drafts = json_array();
    FOR_EACH(root, changes->roots) {
        json_t *list = json_array();
        FOR_EACH(item, changes->items)
            if (item->root == *root && is_change(item))
                json_array_append_new(list, json_of_item(changes, item));
        json_array_append_new(drafts,
                              json_pack("{s:o, s:o}", "path", json_text(*root), "changes", list));
    }
    print_document(json_pack("{s:i, s:o}", "version", CHANGES_VERSION, "drafts", drafts), stdout);
}
