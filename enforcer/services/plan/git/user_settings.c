/*
 * This file holds the allowlist of the user's settings. An included file gets a copy of its own, so
 * that git itself decides inside the sandbox which conditions hold.
 */
#include "enforcer/services/plan/git/user_settings.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/pool.h"

#define INCLUDES "include.path includeif.*.path"
#define NAMED_FILES "core.excludesfile core.attributesfile commit.template"

enum {
    DEEPEST_INCLUDE = 10, /* as in git */
    MOST_SOURCES = 1000
};

/* No key here names a host, an account or a key. */
static const char plain_keys[] =
    "user.name user.email user.useconfigonly author.* committer.* core.autocrlf core.eol "
    "core.safecrlf core.checkroundtripencoding core.whitespace core.quotepath core.commentchar "
    "core.abbrev core.filemode core.symlinks core.hookspath filter.*.clean filter.*.smudge "
    "filter.*.process filter.*.required merge.*.name merge.*.driver merge.*.recursive merge.ff "
    "merge.log merge.conflictstyle merge.renormalize diff.algorithm diff.renames diff.*.binary "
    "diff.*.xfuncname diff.*.wordregex i18n.* init.defaultbranch commit.cleanup commit.verbose "
    "apply.* am.* pull.* rebase.* push.default push.autosetupremote push.followtags "
    "push.recursesubmodules fetch.prune fetch.prunetags branch.autosetupmerge "
    "branch.autosetuprebase submodule.recurse protocol.allow protocol.*.allow safe.directory "
    "safe.barerepository lfs.fetchinclude lfs.fetchexclude worktree.* advice.*";

static const char *joined(const char *directory, const char *name)
{
    return pool_join(directory, name, strlen(name));
}

/* A relative path stays so if `base` is NULL. */
static const char *expanded(const struct git_user_settings *settings, const char *base,
                            const char *value)
{
    if (strncmp(value, "~/", 2) == 0)
        return joined(settings->view->roots.launch->home, value + 2);
    return value[0] == '/' || base == NULL ? pool_text(value) : joined(base, value);
}

static void add_copy(struct git_user_settings *settings, const char *path, const char *text,
                     size_t size)
{
    *PUSH(settings->copies) = (struct grant){
        .path = path,
        .entry = {.kind = MOUNT_GENERATED, .access = RIGHT_READ_FILE, .size = size},
        .text = pool_copy(text, size + 1),
    };
}

static const char *add_numbered_copy(struct git_user_settings *settings, const char *text,
                                     size_t size)
{
    FREEING char *const name = format_text("%zu", ++settings->copied);
    const char *path = joined(GIT_SETTINGS_DIRECTORY, name);
    add_copy(settings, path, text, size);
    return path;
}

static struct path_verdict verdict_on(const struct git_user_settings *settings, const char *path)
{
    return match_path(&settings->view->grants, walk(NULL, path).path);
}

static bool is_shown(const struct git_user_settings *settings, const char *path)
{
    const struct path_verdict verdict = verdict_on(settings, path);
    return verdict.readable && shows_host(&verdict);
}

/*
 * Returns the path by which git finds this file's content inside. A workload may have chosen where
 * a link in one of its trees leads, so nothing behind such a link is copied.
 */
static const char *copy_named_file(struct git_user_settings *settings, const char *path)
{
    if (path[0] != '/')
        return path;
    const struct resolved_path resolved = walk(NULL, path);
    if (is_shown(settings, path) || verdict_on(settings, path).hide != NULL)
        return resolved.path;
    size_t size = 0;
    FREEING char *const text =
        bounds_escape(settings->bounds, &resolved) == NULL ? git_read("", path + 1, &size) : NULL;
    return text == NULL ? path : add_numbered_copy(settings, text, size);
}

static void note_ignore_list(struct git_user_settings *settings, const char *path)
{
    FREEING char *const text = path[0] == '/' ? git_read("", path + 1, NULL) : NULL;
    bool has_entry = false;
    for (const char *at = text; at != NULL && *(at += strspn(at, " \r\n")) != '\0';
         at = strchrnul(at, '\n'))
        has_entry |= *at != '#';
    settings->ignore_list = has_entry && !is_shown(settings, path) ? path : NULL;
}

static void print_with_value(FILE *copy, struct git_setting setting, const char *value)
{
    setting.value = (char *)value;
    git_setting_print(copy, &setting);
}

static void read_file(struct git_user_settings *settings, const char *path, FILE *copy, int depth);

/* `gitdir:./` starts at the including file, which lies elsewhere inside. */
static void include(struct git_user_settings *settings, struct git_setting setting,
                    const char *directory, FILE *copy, int depth)
{
    const char *path = expanded(settings, directory, setting.value);
    FREEING char *text = NULL;
    size_t size = 0;
    FILE *inner = copy == NULL ? NULL : open_memstream(&text, &size);
    read_file(settings, path, inner, depth + 1);
    if (copy == NULL)
        return;
    if (inner == NULL || fclose(inner) != 0)
        fail("out of memory");
    const char *dot = setting.subsection == NULL ? NULL : strchr(setting.subsection, ':');
    FREEING char *const condition =
        dot != NULL && strncmp(dot, ":./", 3) == 0
            ? format_text("%.*s:%s%s", (int)(dot - setting.subsection), setting.subsection,
                          walk(NULL, directory).path, dot + 2)
            : NULL;
    setting.subsection = condition != NULL ? condition : setting.subsection;
    if (size > 0)
        print_with_value(copy, setting, add_numbered_copy(settings, text, size));
}

static void take(struct git_user_settings *settings, const struct git_setting *setting,
                 const char *directory, FILE *copy, int depth)
{
    const bool has_value = setting->value != NULL && *setting->value != '\0';
    if (git_setting_is(setting, "core.hookspath") && has_value)
        *PUSH(settings->hook_folders) = expanded(settings, NULL, setting->value);
    if (git_setting_is(setting, "index.sparse"))
        settings->sparse_index |= git_setting_is_true(setting);
    if (git_setting_is(setting, INCLUDES) && has_value)
        include(settings, *setting, directory, copy, depth);
    if (copy == NULL)
        return;
    settings->has_hook_commands |= git_setting_is(setting, "hook.*.command");
    if (git_setting_is(setting, "commit.gpgsign"))
        settings->signs_commits |= git_setting_is_true(setting);
    if (git_setting_is(setting, "core.excludesfile") && has_value)
        note_ignore_list(settings, expanded(settings, NULL, setting->value));
    if (git_setting_is(setting, NAMED_FILES) && has_value)
        print_with_value(copy, *setting,
                         copy_named_file(settings, expanded(settings, NULL, setting->value)));
    else if (git_setting_is(setting, plain_keys) || git_setting_is(setting, NAMED_FILES))
        git_setting_print(copy, setting);
}

static void read_file(struct git_user_settings *settings, const char *path, FILE *copy, int depth)
{
    if (path[0] != '/' || depth > DEEPEST_INCLUDE || settings->sources.count >= MOST_SOURCES)
        return;
    *PUSH(settings->sources) = path;
    git_settings found = git_settings_in("", path + 1);
    FOR_EACH(setting, found)
        take(settings, setting, parent_of(path),
             verdict_on(settings, path).hide == NULL ? copy : NULL, depth);
    git_config_free(&found);
}

static const char *variable_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : fallback;
}

static void name_default_file(struct git_user_settings *settings, FILE *copy, char *key,
                              const char *path)
{
    if (walk(NULL, path).error == 0)
        print_with_value(copy, (struct git_setting){.section = "core", .name = key},
                         copy_named_file(settings, path));
}

/* Later settings win, so the order is git's: defaults, the system's, and then the user's two. */
static void read_all_files(struct git_user_settings *settings, FILE *copy)
{
    const char *home = settings->view->roots.launch->home;
    const char *folder = joined(variable_or("XDG_CONFIG_HOME", joined(home, ".config")), "git");
    const char *system = variable_or("GIT_CONFIG_SYSTEM", "/etc/gitconfig");
    const char *global = variable_or("GIT_CONFIG_GLOBAL", NULL);
    const struct git_setting no_system = {.value = (char *)variable_or("GIT_CONFIG_NOSYSTEM", "")};
    if (folder[0] == '/') {
        name_default_file(settings, copy, "excludesfile", joined(folder, "ignore"));
        name_default_file(settings, copy, "attributesfile", joined(folder, "attributes"));
        note_ignore_list(settings, joined(folder, "ignore"));
    }
    if (!git_setting_is_true(&no_system) && system[0] == '/') {
        const bool shown = is_shown(settings, system); /* then git may read all of it */
        read_file(settings, system, shown ? NULL : copy, 0);
        if (shown)
            print_with_value(copy, (struct git_setting){.section = "include", .name = "path"},
                             system);
    }
    if (global == NULL)
        read_file(settings, joined(folder, "config"), copy, 0);
    read_file(settings, global != NULL ? global : joined(home, ".gitconfig"), copy, 0);
}

/* A git that is started with an empty environment still looks at these two. */
static void add_system_file(struct git_user_settings *settings, const char *path, const char *text)
{
    const struct path_verdict verdict = match_path(&settings->view->grants, path);
    if (text != NULL && verdict.tree == NULL && verdict.hide == NULL)
        add_copy(settings, path, text, strlen(text));
}

void git_user_settings_read(struct git_user_settings *settings)
{
    FREEING char *text = NULL;
    size_t size = 0;
    FILE *copy = open_memstream(&text, &size);
    if (copy == NULL)
        fail("out of memory");
    read_all_files(settings, copy);
    if (fclose(copy) != 0)
        fail("out of memory");
    add_copy(settings, GIT_SETTINGS_FILE, text, size);
    FREEING char *const attributes = git_read("/etc", "gitattributes", NULL);
    add_system_file(settings, "/etc/gitconfig", "[include]\n\tpath = " GIT_SETTINGS_FILE "\n");
    add_system_file(settings, "/etc/gitattributes", attributes);
}

void git_user_settings_add_repository(struct git_user_settings *settings, const char *file)
{
    read_file(settings, file, NULL, 0);
}

void git_user_settings_free(struct git_user_settings *settings)
{
    free(settings->copies.items);
    free((void *)settings->sources.items);
    free((void *)settings->hook_folders.items);
}
