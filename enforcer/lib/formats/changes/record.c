/*
 * This file turns a change into a JSON record of the manifest, and checks a record as it reads it
 * back. The clean-up calls it with the caller's rights over files, and `ambit changes` and `ambit
 * apply` with their user's.
 */
#include "enforcer/lib/formats/changes/record.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/changes/content.h"
#include "enforcer/lib/formats/json.h"

#define HEXADECIMAL "0123456789abcdef"

static const char *const type_names[FILE_TYPES] = {
    [TYPE_FILE] = "file",
    [TYPE_DIRECTORY] = "directory",
    [TYPE_SYMLINK] = "symlink",
    [TYPE_SPECIAL] = "special",
};

static json_t *text_if(bool wanted, const char *text)
{
    return wanted && text != NULL ? json_text(text) : NULL;
}

json_t *record_of_state(const struct state *state)
{
    if (state->type == TYPE_ABSENT)
        return json_null();
    const bool is_file = state->type == TYPE_FILE;
    return json_pack("{s:s, s:o, s:o*, s:o*, s:o*}", "type", type_names[state->type], "mode",
                     json_sprintf("%04o", state->mode), "size",
                     is_file ? json_integer((json_int_t)state->size) : NULL, "digest",
                     text_if(is_file, state->content), "target", text_if(!is_file, state->content));
}

json_t *record_of_change(const struct change *change)
{
    return json_pack("{s:o, s:o, s:o, s:o*, s:o*, s:o*, s:o*}", "path", json_text(change->path),
                     "before", record_of_state(&change->before), "after",
                     record_of_state(&change->after), "inode",
                     change->inode != 0 ? json_integer((json_int_t)change->inode) : NULL, "stale",
                     change->stale ? json_true() : NULL, "protector",
                     text_if(true, change->protector), "fault", text_if(true, change->fault));
}

char *record_unescape(const char *text)
{
    if (text == NULL)
        return NULL;
    char *bytes = allocate(strlen(text) + 1);
    for (char *out = bytes; *text != '\0'; out++) {
        if (text[0] != '\\' || text[1] == '\\') {
            *out = *text;
            text += *text == '\\' ? 2 : 1;
        } else if (text[1] == 'x' && strspn(text + 2, HEXADECIMAL) >= 2 &&
                   strncmp(text + 2, "00", 2) != 0) {
            *out = (char)strtoul((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += strlen("\\xNN");
        } else {
            free(bytes);
            return NULL;
        }
    }
    return bytes;
}

bool is_plain_path(const char *path)
{
    for (size_t length = 0;; path += length + 1) {
        length = strcspn(path, "/");
        if (length > NAME_MAX || (length <= 2 && strspn(path, ".") == length))
            return false;
        if (path[length] == '\0')
            return true;
    }
}

bool is_hexadecimal(const char *text, size_t length)
{
    return strspn(text, HEXADECIMAL) == length && text[length] == '\0';
}

static enum file_type type_named(const char *name)
{
    for (enum file_type type = TYPE_FILE; type < FILE_TYPES; type++)
        if (strcmp(name, type_names[type]) == 0)
            return type;
    return TYPE_ABSENT;
}

static bool record_to_state(json_t *record, struct state *state)
{
    const char *type = NULL;
    const char *mode = NULL;
    const char *digest = NULL;
    const char *target = NULL;
    json_int_t size = 0;
    if (json_is_null(record))
        return true;
    if (json_unpack(record, "{s:s, s:s, s?I, s?s, s?s !}", "type", &type, "mode", &mode, "size",
                    &size, "digest", &digest, "target", &target) < 0)
        return false;
    state->type = type_named(type);
    state->mode = (mode_t)strtoul(mode, NULL, 8);
    state->size = (uint64_t)size;
    state->content = record_unescape(state->type == TYPE_FILE ? digest : target);
    const bool has_bad_mode = strlen(mode) != 4 || strspn(mode, "01234567") != 4 ||
                              (state->type == TYPE_DIRECTORY && state->mode & (S_ISUID | S_ISGID));
    return state->type != TYPE_ABSENT && !has_bad_mode && size >= 0 &&
           (digest == NULL || is_hexadecimal(digest, DIGEST_LENGTH)) &&
           (target == NULL || (*target != '\0' && state->type == TYPE_SYMLINK));
}

bool record_to_change(json_t *record, struct change *change)
{
    const char *path = NULL;
    const char *protector = NULL;
    const char *fault = NULL;
    json_t *before = NULL;
    json_t *after = NULL;
    json_int_t inode = 0;
    int stale = 0;
    if (json_unpack(record, "{s:s, s:o, s:o, s?I, s?b, s?s, s?s !}", "path", &path, "before",
                    &before, "after", &after, "inode", &inode, "stale", &stale, "protector",
                    &protector, "fault", &fault) < 0)
        return false;
    *change = (struct change){.path = record_unescape(path),
                              .inode = (uint64_t)inode,
                              .stale = stale,
                              .protector = record_unescape(protector),
                              .fault = record_unescape(fault)};
    if (change->path == NULL || !is_plain_path(change->path) ||
        (protector != NULL && change->protector == NULL) ||
        (fault != NULL && change->fault == NULL) || !record_to_state(before, &change->before) ||
        !record_to_state(after, &change->after))
        return false;
    const bool has_content = change->after.type == TYPE_FILE || change->after.type == TYPE_SYMLINK;
    return !has_content || change->after.content != NULL || fault != NULL;
}
