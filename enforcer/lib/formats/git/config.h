/*
 * This module reads git's settings by the rules of git-config(1), and follows no include. It makes
 * no system call. The planner, the git service and the clean-up call it.
 */
#pragma once

#include <stdio.h>

#include "enforcer/lib/base/system.h"

/* Its texts are on the heap. `section` and `name` are in lower case. */
struct git_setting {
    char *section;
    char *subsection; /* NULL if there is none */
    char *name;
    char *value; /* NULL for a name alone, which git takes for true */
};

typedef LIST(struct git_setting) git_settings;

/*
 * Appends the settings of a file's text, in their order. Returns 0, or the number of the first line
 * that git would refuse. A NUL byte is refused too, though git only cuts a value short there.
 */
size_t git_config_parse(const char *text, size_t size, git_settings *settings);
void git_config_free(git_settings *settings);

/* The last setting of this name that has no subsection, or NULL. */
const struct git_setting *git_config_last(const git_settings *settings, const char *section,
                                          const char *name);

/*
 * Whether `keys`, which spaces divide, has this setting. A key is `SECTION.NAME`, or
 * `SECTION.*.NAME` for any subsection. A NAME of `*` stands for all.
 */
bool git_setting_is(const struct git_setting *setting, const char *keys);
bool git_setting_is_true(const struct git_setting *setting);

/* Writes it under a heading of its own, so that git reads the same setting back. */
void git_setting_print(FILE *stream, const struct git_setting *setting);
