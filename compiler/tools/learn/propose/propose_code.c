/*
 * This file proposes rules for the programs that the job started and the libraries that it mapped.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/front/values/path_syntax.h"
#include "compiler/tools/learn/propose/cover_paths.h"
#include "compiler/tools/learn/propose/format_word.h"
#include "compiler/tools/learn/propose/known_paths.h"
#include "compiler/tools/learn/propose/needs.h"
#include "compiler/tools/learn/propose/propose.h"

enum {
    ENOUGH_PROGRAMS = 4,
    ENOUGH_LIBRARIES = 2
};

/* The directory that holds the path, free of symlinks; empty if it is gone. */
static const char *real_parent(struct arena *arena, const char *path)
{
    FREEING char *const real =
        realpath(arena_copy(arena, path, path_parent_length(path, strlen(path))), NULL);
    return arena_format(arena, "%s", real == NULL ? "" : real);
}

static bool is_searched(const struct proposal *proposal, const char *directory)
{
    FOR_EACH(place, proposal->view.search)
        if (strcmp(place->path, directory) == 0)
            return true;
    return false;
}

static bool ran_from(const struct proposal *proposal, const char *directory)
{
    FOR_EACH(use, proposal->record->uses)
        if (use->kind == USE_RUN &&
            strcmp(real_parent(proposal->arena, use->spelt), directory) == 0)
            return true;
    return false;
}

/* The directories of our own PATH that the job used, in their order. */
void propose_search_path(struct proposal *proposal)
{
    struct arena *arena = proposal->arena;
    const char *variable = getenv("PATH");
    char *rest = arena_format(arena, "%s", variable == NULL ? "" : variable);
    const char *list = "";
    for (const char *entry; (entry = strsep(&rest, ":")) != NULL;) {
        FREEING char *const directory = realpath(entry, NULL);
        if (directory == NULL || is_searched(proposal, directory) || !ran_from(proposal, directory))
            continue;
        const char *word = format_rule_path(proposal, directory);
        if (word != NULL && strstr(list, arena_format(arena, ", %s,", word)) == NULL)
            list = arena_format(arena, "%s%s %s,", list, *list == '\0' ? "," : "", word);
    }
    if (*list == '\0')
        return;
    list = arena_copy(arena, list + 2, strlen(list) - 3); /* without the outer commas */
    if (!proposal_add(proposal, (struct proposed){.keyword = "path", .word = list}))
        proposal_note(proposal, "Commands found in %s: add that to the `path` rule.", list);
}

/* Scratch space counts only from its root: a rule for a path beneath shows the host's file. */
static bool is_writable(const struct proposal *proposal, const char *path)
{
    return proposal_verdict(proposal, path).writable && host_is_visible(proposal, path);
}

static void add_code(struct proposal *proposal, const char *keyword, const char *path)
{
    struct proposed rule = {.keyword = keyword, .word = format_rule_path(proposal, path)};
    if (access(path, F_OK) < 0)
        rule.options = "optional";
    if (is_writable(proposal, path))
        rule.comment =
            "Sensitive: the job can write here too, so it can run any code that it makes.";
    proposal_add(proposal, rule);
}

static bool was_rewritten(const struct record *record, const char *path)
{
    FOR_EACH(use, record->uses)
        if (use->kind == USE_WRITE && strcmp(use->path, path) == 0)
            return true;
    return false;
}

/* A grant follows the file that is there at launch, so what the job builds needs its directory. */
static const char *lasting_path(const struct proposal *proposal, const struct use *use)
{
    if (!use->made && was_rewritten(proposal->record, use->path))
        return real_parent(proposal->arena, use->path);
    return use->anchor;
}

static void add_name(struct proposal *proposal, const struct use *use)
{
    const char *name = format_rule_word(proposal->arena, path_last_component(use->spelt));
    if (proposal_add(proposal, (struct proposed){.keyword = "run", .word = name}) &&
        !use_is_allowed(proposal, use))
        proposal_drop_last(proposal); /* the name finds another file first */
}

static void propose_code(struct proposal *proposal, enum use_kind kind, const char *keyword,
                         size_t enough)
{
    text_list paths = {0};
    FOR_EACH(use, proposal->record->uses)
        if (use->kind == kind && use_needs_rule(proposal, use))
            *APPEND(proposal->arena, paths) = lasting_path(proposal, use);
    const text_list chosen = cover_paths(proposal, paths, enough);
    FOR_EACH(path, chosen)
        if (!path_is_shared(proposal, *path) || is_writable(proposal, *path) ||
            !S_ISDIR(walk(NULL, *path).mode))
            add_code(proposal, keyword, *path);
}

void propose_programs(struct proposal *proposal)
{
    FOR_EACH(use, proposal->record->uses)
        if (use->kind == USE_RUN && use_needs_rule(proposal, use) &&
            !is_writable(proposal, use->anchor) &&
            is_searched(proposal, real_parent(proposal->arena, use->spelt)))
            add_name(proposal, use);
    propose_code(proposal, USE_RUN, "run", ENOUGH_PROGRAMS);
}

void propose_libraries(struct proposal *proposal)
{
    propose_code(proposal, USE_LOAD, "load", ENOUGH_LIBRARIES);
}
