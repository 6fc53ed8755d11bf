/*
 * This file holds the allowlist of names in a git directory. Letter case never changes a name's
 * class, since some file systems ignore it.
 */
#include "enforcer/lib/formats/git/names.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "enforcer/lib/bundle/policy.h"

/*
 * Each row has a folder, and patterns that spaces divide. A `*` also matches a slash. The first
 * match counts. The agent opencode keeps the project's id in a file of its own name, and `git init`
 * draws a name of `t` and six letters for its probe.
 */
static const struct row {
    enum git_class class;
    const char *folder;
    const char *patterns;
} files[] = {
    {GIT_INDEX, "", "index index.stash.* sharedindex.* sharedindex_* next-index-*"},
    {GIT_HEAD, "", "HEAD"},
    {GIT_REF, "refs/", "*"},
    {GIT_DATA, "logs/", "*"},
    {GIT_REDIRECTION, "objects/", "info/alternates info/http-alternates"},
    {GIT_DATA, "objects/", "*"},
    {GIT_CONFIG, "", "config config.worktree"},
    {GIT_REF, "",
     "ORIG_HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD AUTO_MERGE BISECT_HEAD "
     "CHECKOUT_AUTOSTASH_HEAD BISECT_EXPECTED_REV NOTES_MERGE_PARTIAL NOTES_MERGE_REF"},
    {GIT_DATA, "",
     "FETCH_HEAD MERGE_MSG MERGE_MODE SQUASH_MSG COMMIT_EDITMSG TAG_EDITMSG NOTES_EDITMSG "
     "EDIT_DESCRIPTION BISECT_LOG "
     "BISECT_TERMS BISECT_ANCESTORS_OK BISECT_FIRST_PARENT BISECT_RUN packed-refs packed-refs.new "
     "shallow shallow_* description gc.pid gc.log locked rebased-patches REPLACE_EDITOBJ "
     "fast_import_crash_* opencode"},
    {GIT_REF_LIST, "", "MERGE_AUTOSTASH"},
    {GIT_BISECT_START, "", "BISECT_START BISECT_RESET_WHEN_FOUND"},
    {GIT_BISECT_PATHS, "", "BISECT_NAMES"},
    {GIT_RERERE_PATHS, "", "MERGE_RR"},
    {GIT_COMMON_DIRECTORY, "", "commondir"},
    {GIT_WORK_TREE_LINK, "", "gitdir"},
    {GIT_DATA, "hooks/", "*.sample"},
    {GIT_HOOK, "hooks/", "*"},
    {GIT_DATA, "info/", "exclude sparse-checkout refs refs_* grafts"},
    {GIT_REDIRECTION, "", "info/attributes remotes/* branches/*"},
    {GIT_DATA, "",
     "lfs/* reftable/* rr-cache/* lost-found/* subtree-cache/* NOTES_MERGE_WORKTREE/*"},
    {GIT_TODO, "", "rebase-merge/git-rebase-todo sequencer/todo"},
    {GIT_STRATEGY, "", "rebase-merge/strategy rebase-apply/strategy"},
    {GIT_REF_LIST, "rebase-merge/", "refs-to-delete update-refs autostash"},
    {GIT_DATA, "rebase-merge/",
     "git-rebase-todo.backup git-rebase-todo.new done end msgnum interactive head-name onto "
     "orig-head message message-squash message-fixup current-fixups author-script amend patch "
     "stopped-sha rewritten-list rewritten-pending squash-onto dropped quiet verbose signoff "
     "allow_rerere_autoupdate reschedule-failed-exec no-reschedule-failed-exec gpg_sign_opt "
     "drop_redundant_commits keep_redundant_commits cdate_is_adate ignore_date strategy_opts "
     "trailer"},
    {GIT_APPLY_OPTIONS, "rebase-apply/", "apply-opt"},
    {GIT_REF_LIST, "rebase-apply/", "autostash"},
    {GIT_DATA, "rebase-apply/",
     "[0-9]* next last info msg patch final-commit author-script original-commit threeway quiet "
     "sign utf8 keep messageid scissors quoted-cr rerere-autoupdate rebasing applying abort-safety "
     "dirtyindex rewritten head-name onto orig-head verbose signoff allow_rerere_autoupdate "
     "patch-merge-index"},
    {GIT_SEQUENCER_OPTIONS, "sequencer/", "opts"},
    {GIT_DATA, "sequencer/", "head abort-safety"},
    {GIT_LINK_PROBE, "", "t??????"},
};

/* These are harmless wherever they lie: patches, editors' files, and the owner of a lock. */
static const char incidental_files[] =
    "*.patch *.diff .*.sw? *~ #*# 4913 sed?????? *.bak *.tmp *~pid";

static const char folders_with_subfolders[] =
    "objects refs logs lfs rr-cache lost-found subtree-cache NOTES_MERGE_WORKTREE";
static const char flat_folders[] =
    "hooks info remotes branches reftable rebase-merge rebase-apply sequencer modules worktrees";

static bool matches(const char *patterns, const char *path)
{
    while (*patterns != '\0') {
        char pattern[64];
        const size_t length = strcspn(patterns, " ");
        *(char *)mempcpy(pattern, patterns, length) = '\0';
        if (fnmatch(pattern, path, FNM_CASEFOLD) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

static bool first_name_matches(const char *patterns, const char *path)
{
    char name[NAME_MAX + 1];
    (void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(path, "/"), path);
    return matches(patterns, name);
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

/* What follows the first name, or NULL. */
static const char *beneath(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash == NULL ? NULL : slash + 1;
}

static bool is_own_folder(const char *path)
{
    return first_name_matches(folders_with_subfolders, path) ||
           first_name_matches(flat_folders, path);
}

static enum git_class class_of_file(const char *own)
{
    char path[PATH_MAX];
    size_t length = strlen(own);
    const size_t suffix = strlen(GIT_LOCK_SUFFIX);
    while (length > suffix && strncasecmp(own + length - suffix, GIT_LOCK_SUFFIX, suffix) == 0)
        length -= suffix;
    if ((size_t)snprintf(path, sizeof(path), "%.*s", (int)length, own) >= sizeof(path))
        return GIT_UNKNOWN;
    for (const struct row *row = files; row < files + COUNT_OF(files); row++)
        if (strncasecmp(path, row->folder, strlen(row->folder)) == 0 &&
            matches(row->patterns, path + strlen(row->folder)))
            return row->class;
    return matches(incidental_files, last_name(path)) ? GIT_DATA : GIT_UNKNOWN;
}

static enum git_class class_of_directory(const char *own)
{
    if (beneath(own) == NULL)
        return is_own_folder(own) ? GIT_DATA : GIT_UNKNOWN;
    return first_name_matches(folders_with_subfolders, own) ? GIT_DATA : GIT_UNKNOWN;
}

/*
 * A submodule's name may hold slashes, so the workload could name one after a folder of data in
 * another's git directory. Such a folder must never have both things that make a git directory.
 */
bool git_could_make_a_repository(const char *own)
{
    if (beneath(own) == NULL)
        return false;
    return matches(first_name_matches("refs logs", own) ? "objects commondir" : "HEAD",
                   last_name(own));
}

/* Steps into the git directory of a submodule or a worktree, if the path lies in one. */
static bool enter_inner_directory(struct git_name *name)
{
    const char *inner = beneath(name->own);
    const bool is_submodule = first_name_matches("modules", name->own);
    if (inner == NULL || !(is_submodule || first_name_matches("worktrees", name->own)))
        return false;
    /* A submodule's name goes on until a name that git itself uses. */
    do
        inner = beneath(inner);
    while (is_submodule && inner != NULL && beneath(inner) != NULL && !is_own_folder(inner));
    name->own = inner != NULL ? inner : strchr(name->own, '\0');
    name->in_submodule |= is_submodule;
    name->in_worktree = !is_submodule;
    return true;
}

static struct git_name classify(struct git_name name, bool is_directory)
{
    const char *path = name.own;
    while (enter_inner_directory(&name))
        continue;
    if (matches(GIT_TEMPORARY_PREFIX "*", last_name(path)) ||
        (name.in_submodule && git_could_make_a_repository(name.own)))
        name.class = GIT_UNKNOWN;
    else if (!is_directory)
        name.class = class_of_file(name.own);
    else if (*name.own == '\0' ||
             (name.in_submodule && !name.in_worktree && !is_own_folder(name.own)))
        name.class = GIT_REPOSITORY;
    else
        name.class = class_of_directory(name.own);
    if (!name.in_worktree &&
        (name.class == GIT_COMMON_DIRECTORY || name.class == GIT_WORK_TREE_LINK))
        name.class = GIT_REDIRECTION;
    return name;
}

struct git_name git_name_of(const char *path, bool is_directory)
{
    return classify((struct git_name){.own = path}, is_directory);
}

struct git_name git_name_in_submodule(const char *path, bool is_directory)
{
    return classify((struct git_name){.own = path, .in_submodule = true}, is_directory);
}

struct git_name git_name_in_work_tree(const char *path, bool is_directory)
{
    for (const char *rest = path; rest != NULL; rest = beneath(rest)) {
        if (first_name_matches(GIT_TEMPORARY_PREFIX "*", rest))
            return (struct git_name){.class = GIT_UNKNOWN, .own = rest};
        if (first_name_matches(".git", rest))
            return (struct git_name){.class = is_directory || beneath(rest) != NULL
                                                  ? GIT_REDIRECTION
                                                  : GIT_DIRECTORY_LINK,
                                     .own = rest};
    }
    return (struct git_name){.class = GIT_DATA, .own = path};
}

const char *git_class_reason(enum git_class class)
{
    if (class == GIT_HOOK)
        return "the host's git would run it as a hook";
    if (class == GIT_REDIRECTION)
        return "it would lead the host's git to another repository or program";
    return "it is not among the files that git is known to read only as data";
}
