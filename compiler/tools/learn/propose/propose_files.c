/* This file proposes rules for the files that the job read and wrote. */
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
    ENOUGH_ENTRIES = 3
};

static const char *caution_for(const struct proposal *proposal, const char *keyword,
                               const char *path)
{
    const bool writes = strcmp(keyword, "write") == 0;
    if (strcmp(keyword, "socket") == 0)
        return "Sensitive: the service behind this socket acts outside the sandbox.";
    if (strcmp(keyword, "device") == 0)
        return "Sensitive: a device of the host.";
    if (path_is_secret(proposal, path) || path_holds_secret(proposal, path))
        return "Sensitive: this may hold credentials.";
    if (writes && cache_holding(proposal, path) != NULL)
        return "Sensitive: later runs trust this cache. Without the rule, the job gets an empty "
               "one.";
    if (writes && (path_is_trusted(proposal, path) || path_is_shared(proposal, path)))
        return "Sensitive: programs outside the sandbox may run or trust what is written here.";
    return NULL;
}

/* Settings differ from host to host, and programs cope without them. */
static void add_path(struct proposal *proposal, const char *keyword, const char *path)
{
    const bool optional = access(path, F_OK) < 0 || path_within(path, "/etc");
    proposal_add(proposal, (struct proposed){keyword, format_rule_path(proposal, path),
                                             optional ? "optional" : NULL,
                                             caution_for(proposal, keyword, path)});
}

static bool was_used(const struct proposal *proposal, const char *tree, bool only_writes)
{
    FOR_EACH(use, proposal->record->uses)
        if ((!only_writes || use->kind == USE_WRITE) && path_within(use->path, tree))
            return true;
    return false;
}

static void restrict_workspace(struct proposal *proposal, bool writable)
{
    const char *git = arena_format(proposal->arena, "%s/.git", proposal->cwd);
    const char *settings = arena_format(proposal->arena, "%s/.env", proposal->cwd);
    if (writable && access(git, F_OK) == 0 && !was_used(proposal, git, true))
        proposal_add(proposal,
                     (struct proposed){"protect", format_rule_path(proposal, git),
                                       "because \"hooks and config run on the host\"", NULL});
    if (access(settings, F_OK) == 0 && !was_used(proposal, settings, false))
        proposal_add(proposal, (struct proposed){.keyword = "hide",
                                                 .word = format_rule_path(proposal, settings)});
}

static const char *workspace_caution(const struct proposal *proposal)
{
    if (was_used(proposal, arena_format(proposal->arena, "%s/.git", proposal->cwd), true))
        return "Sensitive: the job wrote in .git, whose hooks and config run on the host.";
    FOR_EACH(use, proposal->record->uses)
        if (!use->made && path_within(use->path, proposal->cwd) &&
            path_is_secret(proposal, use->path))
            return arena_format(proposal->arena,
                                "Sensitive: the job read %s, which may hold credentials.",
                                format_short_path(proposal, use->path));
    return NULL;
}

/* The parameter does not resolve in the home directory, which then gets no rule as a whole. */
void propose_workspace(struct proposal *proposal)
{
    const char *cwd = proposal->cwd;
    const bool writes = was_used(proposal, cwd, true);
    if (proposal->extends && (host_is_visible(proposal, cwd) || !was_used(proposal, cwd, false)))
        return;
    if (format_short_path(proposal, cwd)[0] != '$' &&
        (strcmp(cwd, "/tmp") == 0 ||
         !proposal_add(proposal, (struct proposed){"param", "workspace", "default cwd", NULL})))
        return;
    if (proposal_add(proposal,
                     (struct proposed){writes ? "write" : "read", format_rule_path(proposal, cwd),
                                       NULL, workspace_caution(proposal)}))
        restrict_workspace(proposal, writes);
}

static bool is_device(const struct use *use)
{
    return S_ISCHR(use->mode) || S_ISBLK(use->mode);
}

void propose_writes(struct proposal *proposal)
{
    text_list paths = {0};
    FOR_EACH(use, proposal->record->uses) {
        if (use->kind != USE_WRITE || is_device(use) || !use_needs_rule(proposal, use))
            continue;
        const char *cache = cache_holding(proposal, use->anchor);
        if (use->made && strcmp(use->anchor, "/var/tmp") == 0)
            add_path(proposal, "scratch", use->anchor);
        else if (!path_within(proposal->home, use->anchor))
            *APPEND(proposal->arena, paths) = cache != NULL ? cache : use->anchor;
    }
    const text_list chosen = cover_paths(proposal, paths, ENOUGH_ENTRIES);
    FOR_EACH(path, chosen)
        add_path(proposal, "write", *path);
}

void propose_reads(struct proposal *proposal)
{
    text_list paths = {0};
    FOR_EACH(use, proposal->record->uses) {
        if (!use_needs_rule(proposal, use))
            continue;
        if (is_device(use) || use->kind == USE_SOCKET)
            add_path(proposal, is_device(use) ? "device" : "socket", use->path);
        else if (use->kind == USE_READ)
            *APPEND(proposal->arena, paths) = use->path;
    }
    const text_list chosen = cover_paths(proposal, paths, ENOUGH_ENTRIES);
    FOR_EACH(path, chosen)
        add_path(proposal, "read", *path);
}

/* Last to first, since a job enters the parents before the directory that it is after. */
void propose_directories(struct proposal *proposal)
{
    for (size_t i = proposal->record->uses.count; i-- > 0;) {
        const struct use *use = &proposal->record->uses.items[i];
        if (use->kind == USE_ENTER && use_needs_rule(proposal, use))
            add_path(proposal, "read", use->path);
    }
}

/* The outermost symlink on the way to the file that the sandbox lacks, or NULL. */
static const char *missing_link(const struct proposal *proposal, const struct use *use)
{
    const char *missing = NULL;
    for (const struct followed_link *link = walk(NULL, use->spelt).links; link != NULL;
         link = link->earlier)
        if (!host_is_visible(proposal, link->path))
            missing = link->path;
    return missing == NULL ? NULL : arena_format(proposal->arena, "%s", missing);
}

/* A rule recreates the symlinks in its path. It names the link only if that shows nothing more. */
void propose_links(struct proposal *proposal)
{
    FOR_EACH(use, proposal->record->uses) {
        if (strcmp(use->spelt, use->path) == 0 || path_is_incidental(use->spelt) ||
            !host_is_visible(proposal, use->anchor))
            continue;
        const char *link = missing_link(proposal, use);
        if (link == NULL)
            continue;
        const bool shows_more = !host_is_visible(proposal, walk(NULL, link).path);
        add_path(proposal, use->kind == USE_SOCKET ? "socket" : "read",
                 shows_more ? use->spelt : link);
    }
}

/* What the job left in scratch space at the top of the home directory may have been its result. */
static void note_dropped(struct proposal *proposal, const struct use *use)
{
    const struct grant *tree = proposal_verdict(proposal, use->path).tree;
    const size_t parent = path_parent_length(use->path, strlen(use->path));
    if (use->made && tree != NULL && kind_is_scratch(tree->entry.kind) &&
        strcmp(tree->path, proposal->home) == 0 && parent == strlen(tree->path) &&
        path_last_component(use->path)[0] != '.' && access(use->path, F_OK) == 0)
        proposal_note(proposal, "Keeping %s: it is in scratch space, and goes when the run ends.",
                      format_short_path(proposal, use->path));
}

void note_refused_files(struct proposal *proposal)
{
    static const char *const verbs[] = {
        [USE_ENTER] = "Entering", [USE_READ] = "Reading", [USE_WRITE] = "Writing",
        [USE_RUN] = "Running",    [USE_LOAD] = "Loading", [USE_SOCKET] = "Connecting to"};
    FOR_EACH(use, proposal->record->uses) {
        note_dropped(proposal, use);
        if (use_is_allowed(proposal, use))
            continue;
        const char *what = arena_format(proposal->arena, "%s %s", verbs[use->kind],
                                        format_short_path(proposal, use->path));
        const struct grant *denial = use_denial(proposal, use);
        if (denial != NULL)
            proposal_note_denial(proposal, what, denial->entry.origin);
        else if (format_rule_path(proposal, use->anchor) == NULL)
            proposal_note(proposal, "%s: no rule can spell that name.", what);
        else if (path_is_shared(proposal, use->anchor))
            proposal_note(proposal, "%s: a rule for the directory would grant too much.", what);
        else
            proposal_note(proposal, "%s: no rule for it holds together with the others.", what);
    }
}
