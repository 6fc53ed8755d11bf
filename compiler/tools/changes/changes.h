/*
 * These functions read and check a changes directory. Nothing in it is trusted but the drafts' own
 * paths. As in the enforcer, whose code for this format it shares, a failure ends the program with
 * a message.
 */
#pragma once

#include "compiler/base/arena.h"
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
    const char *left_out; /* why it is excluded, if that was not the user's choice */
    /* For a path in a git directory that the host's git is to change. */
    const struct repository *repository;
    bool interpreted;      /* it is excluded, and listed only through what it means to git */
    const char *objection; /* why it is refused, unless a rule of the policy is cited instead */
    /* What `changes_check` found. */
    bool done; /* the host has the new state already */
    const char *refusal;
    struct stat seen; /* on the host; the mode is 0 for nothing */
};

struct changes {
    struct arena *arena;
    const char *name;
    int directory;
    int content;
    const char *id;
    bool interrupted; /* an apply began and did not finish */
    bool force;       /* refs may move otherwise than by fast-forward */
    LIST(const char *) roots;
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

/* False for a directory that is recorded only for its mode, and for an interpreted item. */
bool is_change(const struct item *item);
