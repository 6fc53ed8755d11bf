/* This file follows the links between work trees and git directories: see gitrepository-layout(5).
 */
#include "enforcer/services/plan/git/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"

bool git_work_tree_stands_at(const struct git_work_tree *tree, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_dev == tree->device &&
           status.st_ino == tree->inode;
}

static bool has_entry(const char *path, size_t length, const char *name)
{
    FREEING char *const entry = format_text("%.*s/%s", (int)length, path, name);
    struct stat status;
    return lstat(entry, &status) == 0;
}

/* The allowlist never lets a workload give a folder of data both of these entries. */
struct git_name git_name_on_host(const char *path, size_t root, bool is_directory)
{
    const char *relative = path + root + (path[root] == '/');
    const struct git_name by_text = git_name_of(relative, is_directory);
    for (const char *end = strchr(path, '\0'); by_text.in_submodule && end > by_text.own; end--) {
        const size_t length = (size_t)(end - path);
        if ((*end == '/' || (*end == '\0' && is_directory)) && has_entry(path, length, "objects") &&
            has_entry(path, length, "HEAD"))
            return git_name_in_submodule(end + (*end == '/'), is_directory);
    }
    return by_text;
}

/* Returns -1 if there is no such file. */
static int open_regular(const char *path)
{
    struct stat status;
    errno = 0;
    const bool is_regular =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= GIT_LARGEST_FILE;
    return is_regular ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
}

/* A file that could not be read just now must not be taken for absent. */
static void fail_if_transient(const char *path)
{
    if (is_transient_error(errno))
        fail("cannot read %s: %m", path);
}

char *git_read(const char *directory, const char *name, size_t *size)
{
    FREEING char *const path = format_text("%s/%s", directory, name);
    size_t unused = 0;
    CLOSING const int file = open_regular(path);
    char *text = file < 0 ? NULL : read_all(file, GIT_LARGEST_FILE, size != NULL ? size : &unused);
    if (text == NULL)
        fail_if_transient(path);
    return text;
}

void git_list_submodules(const char *git_directory, git_submodule_visitor *visit, void *context)
{
    FREEING char *const path = format_text("%s/index", git_directory);
    const int descriptor = open_regular(path);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (file == NULL) {
        fail_if_transient(path);
        close_owned(&descriptor);
        return;
    }
    git_index_list_submodules(file, git_hash_size_in(git_directory), visit, context);
    if (ferror(file))
        fail("cannot read all of %s, which lists the submodules", path);
    (void)fclose(file);
}

git_settings git_settings_in(const char *directory, const char *name)
{
    size_t size = 0;
    FREEING char *const text = git_read(directory, name, &size);
    git_settings settings = {0};
    if (text != NULL)
        (void)git_config_parse(text, size, &settings);
    return settings;
}

size_t git_hash_size_in(const char *git_directory)
{
    FREEING char *const common = git_common_directory(git_directory);
    FREEING char *const config = git_read(common, "config", NULL);
    return git_hash_size(config);
}

char *git_path_from(const char *base, const char *written)
{
    if (written[0] == '\0' || (written[0] != '/' && base == NULL))
        return NULL;
    char *path = allocate(strlen(base != NULL ? base : "") + strlen(written) + 2);
    char *end = written[0] == '/' || strcmp(base, "/") == 0 ? path : stpcpy(path, base);
    bool may_climb = written[0] != '/';
    for (size_t length = 0; *(written += strspn(written, "/")) != '\0'; written += length) {
        length = strcspn(written, "/");
        const size_t dots = length <= 2 && strspn(written, ".") == length ? length : 0;
        if (dots == 2 && (!may_climb || end == path)) {
            free(path);
            return NULL;
        }
        if (dots == 2) {
            end = memrchr(path, '/', (size_t)(end - path));
        } else if (dots == 0) {
            *end++ = '/';
            end = mempcpy(end, written, length);
            may_climb = false;
        }
    }
    if (end == path)
        *end++ = '/';
    *end = '\0';
    return path;
}

/* Git drops any line ends after the path. Other blanks at its end would be read in two ways. */
static char *path_in_line(const char *base, const char *text)
{
    const size_t length = strcspn(text, "\r\n");
    if (length == 0 || text[length + strspn(text + length, "\r\n")] != '\0' ||
        strchr(" \t", text[length - 1]) != NULL)
        return NULL;
    FREEING char *const line = format_text("%.*s", (int)length, text);
    return git_path_from(base, line);
}

char *git_directory_named(const char *work_tree, const char *dot_git_text)
{
    static const char start[] = "gitdir: ";
    return dot_git_text != NULL && strncmp(dot_git_text, start, strlen(start)) == 0
               ? path_in_line(work_tree, dot_git_text + strlen(start))
               : NULL;
}

char *git_worktree_named(const char *git_directory, const char *gitdir_text)
{
    FREEING char *const entry =
        gitdir_text == NULL ? NULL : path_in_line(git_directory, gitdir_text);
    const char *name = entry == NULL ? NULL : strrchr(entry, '/');
    return name != NULL && name != entry && strcmp(name, "/.git") == 0
               ? format_text("%.*s", (int)(name - entry), entry)
               : NULL;
}

char *git_configured_work_tree(const char *git_directory)
{
    static const char *const files[] = {"config.worktree", "config"};
    char *path = NULL;
    for (size_t i = 0; i < COUNT_OF(files) && path == NULL; i++) {
        git_settings settings = git_settings_in(git_directory, files[i]);
        const struct git_setting *setting = git_config_last(&settings, "core", "worktree");
        if (setting != NULL && setting->value != NULL)
            path = git_path_from(git_directory, setting->value);
        git_config_free(&settings);
    }
    return path;
}

char *git_common_directory(const char *git_directory)
{
    FREEING char *const text = git_read(git_directory, "commondir", NULL);
    char *common =
        text != NULL && strcmp(text, "../..\n") == 0 ? git_path_from(git_directory, "../..") : NULL;
    return common != NULL ? common : format_text("%s", git_directory);
}

char *git_confirmed_directory(const char *work_tree)
{
    FREEING char *const link = git_read(work_tree, ".git", NULL);
    FREEING char *const named = git_directory_named(work_tree, link);
    FREEING char *const directory = named == NULL ? NULL : realpath(named, NULL);
    if (directory == NULL)
        return NULL;
    FREEING char *const common = git_common_directory(directory);
    FREEING char *const worktrees = format_text("%s/worktrees", common);
    FREEING char *const back_link = git_read(directory, "gitdir", NULL);
    FREEING char *const back =
        path_within(directory, worktrees) ? git_worktree_named(directory, back_link)
        : strcmp(common, directory) == 0  ? git_configured_work_tree(directory)
                                          : NULL;
    FREEING char *const real = back == NULL ? NULL : realpath(back, NULL);
    return real != NULL && strcmp(real, work_tree) == 0 ? format_text("%s", directory) : NULL;
}
