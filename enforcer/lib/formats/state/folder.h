/*
 * This module reads and makes the state folder, which holds what `keep` rules keep. It is a stored
 * format, which docs/formats.md describes. The services call it with the caller's rights over
 * files, and `ambit` with its user's.
 *
 *     version                  STATE_VERSION
 *     stand-in-seed            32 random bytes in hexadecimal
 *     kept/ID/about.json       the policy's name and the parameters that ID stands for
 *     kept/ID/files/...        the workloads' files, which are hostile
 */
#pragma once

#include "enforcer/lib/base/launch.h"

#define STATE_ENTRIES "kept"
#define STATE_ABOUT "about.json"
#define STATE_FILES "files"

/* On the heap. It may be relative to the working directory. */
char *state_folder_path(const struct launch *launch);

/* Whether this launch has a state folder: its policy has a `keep` rule, or `--state` names one. */
bool state_is_used(const struct launch *launch);

/*
 * Opens a state folder, and fails if it is something else or of a later version. With `make`, a
 * missing or empty directory becomes one. Without it, the result for such a directory is -1.
 */
int state_folder_open(const char *path, bool make);

/* Opens the folder's STATE_ENTRIES, and fails unless it is shut to every other user. */
int state_entries_open(int folder, const char *path);

/* The 32 digits of a secret's stand-in, on the heap. They depend on the seed and the name alone. */
char *state_stand_in(int folder, const char *path, const char *variable);

/* What tells the state of one run from that of another. */
struct state_key {
    char *policy; /* the name of the top policy's file, without `.ambit` */
    LIST(struct state_param {
        const char *name;
        const char *path;
    })
    params;
};

/* The entry's ID, on the heap: the policy's name in plain characters, and a hash of the key. */
char *state_entry_id(const struct state_key *key);

/*
 * Opens an entry of STATE_ENTRIES, which it makes if need be, and notes the time of this use. The
 * descriptor holds a shared lock, which keeps `ambit kept` from deleting the entry.
 */
int state_entry_use(int entries, const struct state_key *key);
