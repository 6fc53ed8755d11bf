/*
 * This module works out what the changed files of a git directory mean: which refs moved, and where
 * each HEAD points. It does not run git.
 */
#pragma once

#include "compiler/tools/changes/changes.h"
#include "compiler/tools/changes/git/git_command.h"
#include "compiler/tools/changes/git/refs.h"

#define BRANCHES "refs/heads/"
#define TAGS "refs/tags/"
#define REMOTES "refs/remotes/"
#define STASH "refs/stash"

enum git_change_kind {
    GIT_CHANGE_REF,
    GIT_CHANGE_STASH, /* one entry */
    GIT_CHANGE_HEAD,
    GIT_CHANGE_INDEX
};

struct git_change {
    enum git_change_kind kind;
    const char *name;   /* relative to the git directory */
    const char *before; /* the value at launch, or NULL */
    const char *after;  /* the value in the draft, or NULL */
    bool excluded;
    /* What the check found. */
    const char *verb; /* NULL if there is nothing to list */
    const char *host; /* the value on the host, or NULL */
    bool done;
    const char *refusal;
    const char *warning;
    const char *left_out; /* why it is not applied, though nothing is wrong */
    text_map commits;     /* new ones and their subjects, newest first; perhaps not all */
    size_t count;         /* of new commits; for an index, of paths that differ from HEAD's */
};

/* The main work tree of a repository, or a linked one. */
struct checkout {
    const char *prefix; /* of its files in the git directory: "" or "worktrees/NAME/" */
    struct git_change *head;
    struct git_change *index;
    /* What the check found. */
    const char *work_tree; /* NULL in a bare repository */
    bool follows;          /* the host's HEAD ends up at the draft's commit */
    text_map entries;      /* the changes to the host's index */
};

struct repository {
    const char *root;
    const char *path; /* of the git directory, absolute */
    bool is_new;
    text_map at_launch; /* the digests of the files that held its refs and indexes */
    text_map refs_at_launch;
    text_map refs_in_draft;
    LIST(struct git_change *) changes;
    LIST(struct checkout) checkouts;
    bool excluded;
    bool is_steered;     /* by `--branch` or `--exclude`, in a way that only git can follow */
    const char *refusal; /* of all its changes */
    /* What the check found. */
    struct git git;
    const char *format;  /* of its objects' names */
    const char *staging; /* a temporary repository with the draft's objects and the host's */
    bool on_host;
    bool needs_copy; /* git cannot bring all of it over */
    text_map refs_on_host;
    int pack; /* the checked objects that the host needs, or -1 */
};

/* `at_launch` is NULL for a repository that the workload made. */
void repository_add(struct changes *changes, const char *root, const char *path,
                    const text_map *at_launch);

/* Call it once the items are sorted. It marks those that belong to a repository. */
void repositories_read(struct changes *changes);

/*
 * Makes the draft's branch `from`, or its detached "HEAD", the branch `to`. False if there is none.
 */
bool repositories_rename(struct changes *changes, const char *from, const char *to);

/* Leaves out the changes in `tree`, absolute or as listed. Returns false if there are none. */
bool repositories_exclude(struct changes *changes, const char *tree);

/*
 * Turns the repository's items back into plain changes, to be applied file by file. Returns false,
 * and does nothing, under a `checkout` rule or if the repository is steered.
 */
bool repository_copy_instead(const struct changes *changes, struct repository *repository);

/* The text of stored content; empty for a NULL digest. */
const char *repository_stored_text(const struct changes *changes, const char *digest);

/* Whether a change is to be made on the host. */
bool git_change_is_pending(const struct git_change *change);

/* The change of the ref with this name, which may be NULL; or NULL. */
struct git_change *repository_ref_change(const struct repository *repository, const char *name);

/* The path of a file in the git directory: absolute, and as listed. */
const char *repository_path(const struct changes *changes, const struct repository *repository,
                            const char *name);
const char *repository_listed(const struct changes *changes, const struct repository *repository,
                              const char *name);

/* The text of a file in the host's git directory, or NULL. */
const char *repository_host_text(const struct changes *changes, const struct repository *repository,
                                 const char *name);

/* The name of an item in the git directory if it belongs to this repository and is usable. */
const char *repository_item_name(const struct repository *repository, const struct item *item);

/* The commit that a HEAD with this value has among these refs; or NULL. */
const char *head_commit(const char *head, const text_map *refs);
