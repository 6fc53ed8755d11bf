/*
 * This module reads the system's and the user's git settings, and makes copies that hold only what
 * shapes a commit. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#pragma once

#include "enforcer/services/plan/bounds.h"
#include "enforcer/services/plan/view.h"

#define GIT_SETTINGS_DIRECTORY "/dev/ambit/git"
#define GIT_SETTINGS_FILE GIT_SETTINGS_DIRECTORY "/config"

/* The lists are on the heap, and their texts in the pool. */
struct git_user_settings {
    const struct view *view;
    const struct bounds *bounds;
    grant_list copies;
    word_list sources;       /* every file of settings that the host's git would look for */
    word_list hook_folders;  /* each value of core.hooksPath, under any condition */
    const char *ignore_list; /* the user's, if it has an entry and the sandbox does not show it */
    bool has_hook_commands;  /* which are not copied, since a command may hold a secret */
    bool signs_commits;
    bool sparse_index;
    size_t copied;
};

/* Fills in all the rest, given `view` and `bounds`. */
void git_user_settings_read(struct git_user_settings *settings);

/* Adds what a repository's own file names, and copies nothing. */
void git_user_settings_add_repository(struct git_user_settings *settings, const char *file);

void git_user_settings_free(struct git_user_settings *settings);
