/*
 * These functions read and check a changes directory. Nothing in it is trusted but the drafts' own
 * paths. As in the enforcer, whose code for this format it shares, a failure ends the program with
 * a message.
 */
#pragma once

#include "compiler/base/arena.h"
#include "compiler/tools/changes/git/text_map.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/changes/record.h"

/* It lies in the changes directory from the first write of an apply to its last. */
#define CHANGES_MARKER "applying"

struct repository;

struct item {
    struct change change;
    const char *root; /* its draft's directory */
    const char *path; /* absolute */
    bool excluded;
    bool unwanted;        /* `--exclude` names it */
    const char *left_out; /* why it is excluded, if that was not the user's choice */
    /* For a path in a git directory that the host's git is to change. */
    const struct repository *repository;
    bool interpreted;    /* it is excluded, and listed only through what it means to git */
    bool needs_copy;     /* it is valid only if all files of its repository are copied */
    bool yields_to_host; /* it is left out if the host has changed it too */
    bool follows_init;   /* it replaces a file that `git init` makes during the apply */
    /* What `changes_check` found. */
    bool done; /* the host has the new state already */
    const char *refusal;
    const char *warning; /* how it can direct the host's git */
    struct stat seen;    /* on the host; the mode is 0 for nothing */
};

struct changes {
    struct arena *arena;
    const char *name;
    int directory;
    int content;
    const char *id;
    json_int_t version;
    bool interrupted; /* an apply began and did not finish */
    LIST(const char *) roots;
    text_map checkout_rules; /* for each root that lies under a `checkout` rule, that rule */
    LIST(struct repository *) repositories;
    LIST(struct item) items; /* each directory just before all that is beneath it */
};

/* Waits for other users of the directory where this one, or they, would apply it. */
struct changes changes_read(struct arena *arena, const char *path, bool to_apply);

/* Opens stored content. Fails if it is missing, or not what the run left. */
int changes_open_content(const struct changes *changes, const char *digest);

/* The item at an absolute path, or NULL. */
struct item *changes_lookup(const struct changes *changes, const char *path);

/* The same, unless it is excluded. */
struct item *changes_find(const struct changes *changes, const char *path);

/* Leaves a path out, with all beneath it. Returns false if that names no change. */
bool changes_exclude(struct changes *changes, const char *path);

/*
 * Records how a change in the draft `root` can direct the host's git: as a refusal under a
 * `checkout` rule, and otherwise as a warning. `reason` may be NULL, and the first one stands.
 */
void changes_warn(const struct changes *changes, const char *root, const char *reason,
                  const char **warning, const char **refusal);

/* False for a directory that is recorded only for its mode, and for an interpreted item. */
bool is_change(const struct item *item);
