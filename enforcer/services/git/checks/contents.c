/* This file has one check for each class of git's files but the settings, which settings.c has. */
#include "enforcer/services/git/checks/contents.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/formats/git/index.h"
#include "enforcer/services/git/checks/settings.h"
#include "enforcer/services/plan/git/locate.h"
#include "enforcer/services/plan/pool.h"

#define BLANKS " \t\r\n"
#define HEX "0123456789abcdefABCDEF"
#define STRATEGIES "ort recursive resolve octopus ours subtree"

typedef char *class_check(const struct git_context *context, struct git_file *file);

static char *fault_unless(bool passes, const char *reason)
{
    return passes ? NULL : format_text("%s", reason);
}

/* Whether the text starts with one of the words, which spaces divide, and then a blank or its end.
 */
static bool starts_with_one_of(const char *text, const char *words)
{
    const size_t length = strcspn(text, BLANKS);
    for (; *words != '\0'; words += strcspn(words, " "), words += *words == ' ')
        if (strcspn(words, " ") == length && strncmp(words, text, length) == 0)
            return true;
    return false;
}

static bool is_one_of(const char *text, const char *words)
{
    const char *rest = text + strcspn(text, BLANKS);
    return starts_with_one_of(text, words) && (*rest == '\0' || strcmp(rest, "\n") == 0);
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end == '\n');
}

/* Git writes to the file that a symbolic ref names, wherever in its directory that lies. */
static char *check_ref(const struct git_context *context, struct git_file *file)
{
    const char *text = file->text;
    const bool is_symbolic = strncmp(text, "ref:", 4) == 0;
    (void)context;
    if (is_symbolic)
        return fault_unless(strncmp(text, "ref: refs/", strlen("ref: refs/")) == 0,
                            "a symbolic ref must lead into refs/");
    const size_t digits = strspn(text, HEX);
    return fault_unless(file->name.class != GIT_HEAD || digits == 2 * (size_t)GIT_SHA1_SIZE ||
                            digits == 2 * (size_t)GIT_SHA256_SIZE,
                        "without a valid HEAD, the host's git would look for another repository");
}

static char *check_ref_list(const struct git_context *context, struct git_file *file)
{
    (void)context;
    for (const char *line = file->text; *line != '\0'; line = next_line(line))
        if (strncmp(line, "refs/", 5) != 0 && strspn(line, HEX) != strcspn(line, "\n"))
            return format_text("it may only list commits, and names in refs/");
    return NULL;
}

static bool had_line(const struct git_file *file, const char *line)
{
    const size_t length = strcspn(line, "\n");
    for (const char *old = file->before; old != NULL && *old != '\0'; old = next_line(old))
        if (strcspn(old, "\n") == length && strncmp(old, line, length) == 0)
            return true;
    return false;
}

/* Every command starts with a letter, so any other line is a comment or an error to git. */
static char *check_todo(const struct git_context *context, struct git_file *file)
{
    static const char commands[] = "pick p revert edit e reword r fixup f squash s break b label l "
                                   "reset t merge m update-ref u noop drop d";
    (void)context;
    for (const char *line = file->text; *line != '\0'; line = next_line(line)) {
        const char *word = line + strspn(line, " \t");
        if (isalpha((unsigned char)*word) && !starts_with_one_of(word, commands) &&
            !had_line(file, line))
            return format_text("the host's git would run its line `%.*s` at `--continue`; stop at "
                               "each commit with `edit`, and run the command there",
                               (int)strcspn(word, "\n"), word);
    }
    return NULL;
}

static char *check_strategy(const struct git_context *context, struct git_file *file)
{
    (void)context;
    return fault_unless(file->size == 0 || is_one_of(file->text, STRATEGIES),
                        "a merge strategy that git does not have names a program");
}

static char *check_sequencer_options(const struct git_context *context, struct git_file *file)
{
    git_settings settings = {0};
    bool passes = git_config_parse(file->text, file->size, &settings) == 0;
    (void)context;
    FOR_EACH(setting, settings)
        passes &= git_setting_is(setting, "options.*") &&
                  (strcmp(setting->name, "strategy") != 0 ||
                   (setting->value != NULL && is_one_of(setting->value, STRATEGIES)));
    git_config_free(&settings);
    return fault_unless(passes, "a merge strategy that git does not have names a program");
}

/* Other options of `git apply` name files to write. Git stores each as ` 'OPTION'`. */
static char *check_apply_options(const struct git_context *context, struct git_file *file)
{
    static const char *const options[] = {" '--whitespace=",
                                          " '--ignore-space-change",
                                          " '--ignore-whitespace",
                                          " '--reject",
                                          " '--exclude=",
                                          " '--include=",
                                          " '-C",
                                          " '-p"};
    (void)context;
    for (const char *at = file->text; *at != '\0' && strcmp(at, "\n") != 0;) {
        size_t i = 0;
        while (i < COUNT_OF(options) && strncmp(at, options[i], strlen(options[i])) != 0)
            i++;
        const char *end = i < COUNT_OF(options) ? strchr(at + 2, '\'') : NULL;
        if (end == NULL)
            return format_text("it has an option with which `git am --continue` could write "
                               "outside the work tree");
        at = end + 1;
    }
    return NULL;
}

static char *check_bisect_start(const struct git_context *context, struct git_file *file)
{
    (void)context;
    return fault_unless(file->text[strspn(file->text, BLANKS)] != '-',
                        "git would take it for an option");
}

/* Older releases of git give this line to a shell, so all of it must be in single quotes. */
static char *check_bisect_paths(const struct git_context *context, struct git_file *file)
{
    bool quoted = false;
    bool passes = true;
    (void)context;
    for (const char *at = file->text; *at != '\0'; at++) {
        quoted ^= *at == '\'';
        passes &= quoted || strchr("' \n", *at) != NULL;
    }
    return fault_unless(passes && !quoted, "a shell would read it as more than paths");
}

/*
 * At its next commit, the host's git would copy each path that is listed here into the repository,
 * following any link. So the list is stored empty, and rerere learns nothing from the workload.
 */
static char *check_rerere_paths(const struct git_context *context, struct git_file *file)
{
    if (context->after_run)
        return fault_unless(file->size == 0, "git would copy the files that it lists");
    file->size = 0;
    return NULL;
}

static char *check_common_directory(const struct git_context *context, struct git_file *file)
{
    (void)context;
    return fault_unless(strcmp(file->text, "../..\n") == 0, git_class_reason(GIT_REDIRECTION));
}

/* `git worktree repair` and `remove` act on the directory that this file names. */
static char *check_work_tree_link(const struct git_context *context, struct git_file *file)
{
    FREEING char *const directory = git_worktree_named(file->git_directory, file->text);
    if (directory == NULL)
        return format_text("it must name a `.git` file by a plain path");
    const struct resolved_path resolved = walk(NULL, directory);
    FREEING char *const entry = format_text("%s/.git", directory);
    return fault_unless(
        (resolved.links == NULL && workload_can_write(context, entry)) || resolved.error != 0 ||
            context->after_run,
        "the host has a directory at that path which the workload may not write; put the "
        "worktree elsewhere");
}

static char *check_directory_link(const struct git_context *context, struct git_file *file)
{
    FREEING char *const target = git_directory_named(file->git_directory, file->text);
    return fault_unless(target != NULL && is_safe_git_directory(context, target),
                        git_class_reason(GIT_REDIRECTION));
}

typedef LIST(char *) path_list;

static void note_path(void *list, const char *path)
{
    *PUSH(*(path_list *)list) = format_text("%s", path);
}

static bool lists(const path_list *paths, const char *path)
{
    FOR_EACH(item, *paths)
        if (strcmp(*item, path) == 0)
            return true;
    return false;
}

static void free_paths(path_list *paths)
{
    FOR_EACH(path, *paths)
        free(*path);
    free(paths->items);
}

/* A worktree that the workload made has none: the host's git does not enter it unasked. */
static char *work_tree_of(const struct git_context *context, const char *git_directory)
{
    const char *at_launch = work_tree_at_launch(context, git_directory);
    return at_launch != NULL ? format_text("%s", at_launch)
                             : git_configured_work_tree(git_directory);
}

/*
 * The host's `git status` enters each submodule that the index lists, and obeys the settings that
 * it finds there. So the workload may list only those that it cannot give a `.git` of its own, and
 * those that the host has listed already.
 */
static char *check_submodules(const struct git_context *context, const struct git_file *file,
                              const path_list *submodules, size_t hash_size)
{
    FREEING char *const work_tree = work_tree_of(context, file->git_directory);
    FREEING char *index = NULL;
    path_list listed = {0};
    char *fault = NULL;
    FOR_EACH(path, *submodules) {
        FREEING char *const directory =
            format_text("%s/%s", work_tree != NULL ? work_tree : "", *path);
        if (work_tree == NULL || fault != NULL ||
            (**path != '\0' && dot_git_is_guarded(context, directory)))
            continue;
        size_t size = 0;
        if (index == NULL && (index = git_read(file->git_directory, "index", &size)) != NULL)
            (void)git_index_visit((const uint8_t *)index, size, hash_size, note_path, &listed);
        if (**path == '\0')
            fault =
                format_text("a split index hides which submodules it lists; unset core.splitIndex");
        else if (!lists(&listed, *path))
            fault = format_text("the host's git would obey the settings of the new submodule %s; "
                                "add it on the host, or keep that directory out of the index",
                                directory);
    }
    free_paths(&listed);
    return fault;
}

static char *check_index(const struct git_context *context, struct git_file *file)
{
    const size_t hash_size = git_hash_size_in(file->git_directory);
    path_list submodules = {0};
    char *fault = fault_unless(
        git_index_visit((const uint8_t *)file->text, file->size, hash_size, note_path, &submodules),
        "it is a sparse index, or lists a path outside the work tree");
    if (fault == NULL && submodules.count > 0 && !context->after_run)
        fault = check_submodules(context, file, &submodules, hash_size);
    free_paths(&submodules);
    return fault;
}

size_t contents_limit(enum git_class class)
{
    return class == GIT_INDEX ? GIT_LARGEST_FILE : class == GIT_TODO ? 16 << 20 : 1 << 20;
}

/* A lock is held against the file that it will replace. */
static char *read_before(const struct git_context *context, struct git_file *file)
{
    const char *own = file->name.own;
    const char *suffix = strstr(own, GIT_LOCK_SUFFIX);
    FREEING char *const name =
        format_text("%.*s", (int)(suffix != NULL ? (size_t)(suffix - own) : strlen(own)), own);
    const bool matters = file->name.class == GIT_CONFIG || file->name.class == GIT_TODO;
    return matters && !context->after_run ? git_read(file->git_directory, name, &file->size_before)
                                          : NULL;
}

char *contents_check(const struct git_context *context, struct git_file *file)
{
    static class_check *const checks[] = {
        [GIT_CONFIG] = settings_check,
        [GIT_INDEX] = check_index,
        [GIT_HEAD] = check_ref,
        [GIT_REF] = check_ref,
        [GIT_REF_LIST] = check_ref_list,
        [GIT_TODO] = check_todo,
        [GIT_STRATEGY] = check_strategy,
        [GIT_SEQUENCER_OPTIONS] = check_sequencer_options,
        [GIT_APPLY_OPTIONS] = check_apply_options,
        [GIT_BISECT_START] = check_bisect_start,
        [GIT_BISECT_PATHS] = check_bisect_paths,
        [GIT_RERERE_PATHS] = check_rerere_paths,
        [GIT_COMMON_DIRECTORY] = check_common_directory,
        [GIT_WORK_TREE_LINK] = check_work_tree_link,
        [GIT_DIRECTORY_LINK] = check_directory_link,
    };
    const enum git_class class = file->name.class;
    if (class >= COUNT_OF(checks) || checks[class] == NULL)
        return format_text("%s", git_class_reason(class));
    if (class != GIT_INDEX && class != GIT_RERERE_PATHS && strlen(file->text) != file->size)
        return format_text("it holds a NUL byte");
    FREEING char *const directory =
        format_text("%.*s", (int)(file->name.own - file->path) - 1, file->path);
    file->git_directory = directory;
    FREEING char *const before = read_before(context, file);
    file->before = before;
    pool_open(); /* for the paths that a check resolves */
    char *fault = checks[class](context, file);
    file->git_directory = file->before = NULL;
    return fault;
}
