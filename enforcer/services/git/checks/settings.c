/*
 * This file holds the allowlist of settings. A change passes if the settings that are not on the
 * list stay as the host wrote them, in the same order.
 */
#include "enforcer/services/git/checks/settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/services/plan/git/locate.h"

#define REMOTE_NAMES                                                                               \
    "branch.*.remote branch.*.pushremote remote.pushdefault extensions.partialclone"
#define REMOTE_URLS "remote.*.url remote.*.pushurl"
/* Git renames and removes these sections whole, with whatever else the host keeps in them. */
#define PER_BRANCH_OR_REMOTE "branch.*.* remote.*.* submodule.*.* core.worktree remote.pushdefault"
#define PLACEHOLDER "] url = /dev/null # Ambit: a branch still names this remote.\n"

struct change {
    const struct git_context *context;
    const struct git_file *file;
    git_settings before;
    git_settings after;
};

typedef bool value_check(const struct change *change, const struct git_setting *setting,
                         const char *value);

static bool same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Anything else could be an option for ssh, a remote helper, or text for a shell. */
static bool is_network_url(const char *url)
{
    const char *colon = strchr(url, ':');
    for (const char *at = url; *at != '\0'; at++)
        if (!isalnum((unsigned char)*at) && strchr("-._~:/@%+=,[]", *at) == NULL)
            return false;
    if (url[0] == '-' || strstr(url, "//-") != NULL || strstr(url, "@-") != NULL)
        return false;
    if (starts_with(colon, "://"))
        return (starts_with(url, "https://") || starts_with(url, "http://") ||
                starts_with(url, "ssh://") || starts_with(url, "git://")) &&
               memchr(colon, '%', 3 + strcspn(colon + 3, "/")) == NULL;
    return colon[1] != ':';
}

/* Returns NULL for the URL of another machine. The result is on the heap, and may be empty. */
static char *local_path_of(const struct change *change, const char *url)
{
    const char *base = work_tree_at_launch(change->context, change->file->git_directory);
    char *path = NULL;
    if (starts_with(url, "file://"))
        path = strchr(url, '%') == NULL ? git_path_from(NULL, url + strlen("file://")) : NULL;
    else if (url[strcspn(url, ":/")] == ':')
        return NULL;
    else if (url[0] != '~' && url[0] != '-')
        path = git_path_from(base, url);
    return path != NULL ? path : allocate(1);
}

/* A relative URL leads to another place from each worktree, and the workload can add worktrees. */
static bool is_safe_local_url(const struct change *change, const char *url, const char *path)
{
    if (url[0] != '/' && !starts_with(url, "file://"))
        return strcmp(url, ".") == 0;
    int length = (int)strlen(url);
    while (length > 1 && url[length - 1] == '/')
        length--;
    FREEING char *const longer = format_text("%.*s.git", length, url);
    FREEING char *const suffixed = local_path_of(change, longer);
    return suffixed != NULL && *suffixed != '\0' && is_safe_remote(change->context, path, suffixed);
}

/*
 * Then the host's git runs that repository's hooks already, by the policy's own `write` rule. A
 * safe remote does not count, since the workload may have added it.
 */
static bool host_uses_a_writable_remote(const struct change *change)
{
    git_settings settings = git_settings_in(change->context->root, "config");
    bool found = false;
    FOR_EACH(setting, settings) {
        const bool is_url = git_setting_is(setting, REMOTE_URLS) && setting->value != NULL;
        FREEING char *const path = is_url ? local_path_of(change, setting->value) : NULL;
        found |= path != NULL && *path != '\0' && workload_can_write(change->context, path) &&
                 !is_safe_local_url(change, setting->value, path);
    }
    git_config_free(&settings);
    return found && !change->context->after_run;
}

/* A push to a local repository runs its hooks. A submodule's URL is only cloned from. */
static bool is_plain_url(const struct change *change, const struct git_setting *setting,
                         const char *value)
{
    FREEING char *const path = local_path_of(change, value);
    if (path == NULL)
        return is_network_url(value);
    return *path != '\0' &&
           (git_setting_is(setting, "submodule.*.url") || is_safe_local_url(change, value, path) ||
            host_uses_a_writable_remote(change));
}

static bool has_remote(const git_settings *settings, const char *name)
{
    FOR_EACH(setting, *settings)
        if (git_setting_is(setting, "remote.*.url") && same_text(setting->subsection, name) &&
            setting->value != NULL && *setting->value != '\0')
            return true;
    return false;
}

/* Git takes a name that no remote has for a path in the work tree. */
static bool names_a_remote(const struct change *change, const struct git_setting *setting,
                           const char *value)
{
    return strcmp(value, ".") == 0 || (value[0] != '-' && has_remote(&change->after, value)) ||
           (strpbrk(value, ":/") != NULL && is_plain_url(change, setting, value));
}

static bool fetches_into_refs(const struct change *change, const struct git_setting *setting,
                              const char *value)
{
    const char *colon = strrchr(value, ':');
    (void)change;
    (void)setting;
    return colon == NULL || starts_with(colon, ":refs/");
}

static bool is_safe_work_tree(const struct change *change, const struct git_setting *setting,
                              const char *value)
{
    FREEING char *const path = git_path_from(change->file->git_directory, value);
    (void)setting;
    return path != NULL && change->file->name.in_submodule &&
           may_be_work_tree(change->context, change->file->git_directory, path);
}

/* The check of an index relies on the size of its hashes. */
static bool is_for_a_new_repository(const struct change *change, const struct git_setting *setting,
                                    const char *value)
{
    static const char *const later_files[] = {"index", "index.lock", "worktrees"};
    bool is_new = change->file->name.in_submodule;
    (void)setting;
    (void)value;
    for (size_t i = 0; i < COUNT_OF(later_files); i++) {
        FREEING char *const path =
            format_text("%s/%s", change->file->git_directory, later_files[i]);
        is_new = is_new && access(path, F_OK) < 0;
    }
    return is_new || change->context->after_run;
}

static const struct allowed {
    const char *keys;
    value_check *check; /* or NULL */
    const char *values; /* or NULL; each stands between two bars */
} allowlist[] = {
    {"user.name user.email author.name author.email committer.name committer.email "
     "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "
     "core.symlinks core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath "
     "core.sparsecheckout core.sparsecheckoutcone core.whitespace core.abbrev "
     "extensions.worktreeconfig advice.* color.* color.*.* init.defaultbranch commit.verbose "
     "commit.gpgsign tag.gpgsign diff.algorithm diff.renames merge.ff merge.conflictstyle "
     "pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune "
     "rebase.autosquash rebase.autostash rebase.updaterefs gc.auto maintenance.auto "
     "branch.autosetupmerge branch.autosetuprebase branch.*.merge branch.*.rebase "
     "branch.*.description branch.*.gh-merge-base remote.*.tagopt remote.*.prune "
     "remote.*.gh-resolved submodule.active submodule.*.active submodule.*.branch "
     "submodule.*.ignore submodule.*.shallow lfs.repositoryformatversion lfs.*.access "
     "lfs.*.locksverify extensions.relativeworktrees remote.*.promisor remote.*.partialclonefilter "
     "rerere.enabled blame.ignorerevsfile",
     NULL, NULL},
    {REMOTE_URLS " submodule.*.url", is_plain_url, NULL},
    {REMOTE_NAMES, names_a_remote, NULL},
    {"remote.*.fetch", fetches_into_refs, NULL},
    {"core.worktree", is_safe_work_tree, NULL},
    {"extensions.objectformat", is_for_a_new_repository, "|sha1|sha256|"},
    {"extensions.refstorage", is_for_a_new_repository, "|files|reftable|"},
    {"submodule.*.update", NULL, "|checkout|rebase|merge|none|"},
    {"index.sparse", NULL, "|false|"},
    {"filter.*.required", NULL, "|true|"},
    {"filter.*.clean filter.*.smudge filter.*.process", NULL,
     "|git-lfs clean -- %f|git-lfs smudge -- %f|git-lfs filter-process|"},
};

static bool is_data(const struct change *change, const struct git_setting *setting)
{
    const char *value = setting->value != NULL ? setting->value : "";
    FREEING char *const framed = format_text("|%s|", value);
    /* Git passes the names of remotes and submodules to its own commands, as arguments. */
    if (setting->subsection != NULL && setting->subsection[0] == '-')
        return false;
    for (const struct allowed *row = allowlist; row < allowlist + COUNT_OF(allowlist); row++)
        if (git_setting_is(setting, row->keys))
            return (row->check == NULL || row->check(change, setting, value)) &&
                   (row->values == NULL ||
                    (strchr(value, '|') == NULL && strstr(row->values, framed) != NULL));
    return false;
}

static bool same_but_for_subsection(const struct git_setting *a, const struct git_setting *b)
{
    return same_text(a->section, b->section) && same_text(a->name, b->name) &&
           same_text(a->value, b->value) && (a->subsection == NULL) == (b->subsection == NULL);
}

/* A remote that a branch names may lose its URL only to the placeholder. */
static bool is_copy_of_hosts(const struct change *change, const struct git_setting *setting)
{
    if (!git_setting_is(setting, PER_BRANCH_OR_REMOTE) ||
        (setting->subsection != NULL && setting->subsection[0] == '-') ||
        (git_setting_is(setting, REMOTE_NAMES) && has_remote(&change->before, setting->value) &&
         !has_remote(&change->after, setting->value)))
        return false;
    FOR_EACH(old, change->before)
        if (same_but_for_subsection(old, setting))
            return true;
    return false;
}

static char *key_of(const struct git_setting *setting)
{
    const bool has_subsection = setting->subsection != NULL;
    return format_text("%s.%s%s%s", setting->section, has_subsection ? setting->subsection : "",
                       has_subsection ? "." : "", setting->name);
}

/* The value is left out of the message, since a URL may hold a password. */
static char *refuse(const struct git_setting *setting, bool is_removed)
{
    FREEING char *const key = key_of(setting);
    if (is_removed)
        return format_text("it would drop the setting %s, which only the host may change", key);
    if (git_setting_is(setting, "core.worktree"))
        return format_text("core.worktree would name a directory that was no submodule's at the "
                           "launch; add a new submodule on the host, and launch again");
    if (git_setting_is(setting, REMOTE_URLS " submodule.*.url " REMOTE_NAMES))
        return format_text("%s must name a remote, a plain URL, or the absolute path of a "
                           "repository whose hooks the workload cannot write",
                           key);
    return format_text("the setting %s is not among those that are only data; set it on the host, "
                       "or for one command with `git -c`",
                       key);
}

static char *compare(const struct change *change)
{
    size_t next = 0;
    const git_settings *before = &change->before;
    for (size_t i = 0;; i++, next++) {
        while (i < change->after.count && (is_copy_of_hosts(change, &change->after.items[i]) ||
                                           is_data(change, &change->after.items[i])))
            i++;
        while (next < before->count &&
               (git_setting_is(&before->items[next], PER_BRANCH_OR_REMOTE) ||
                is_data(change, &before->items[next])))
            next++;
        if (i == change->after.count)
            return next == before->count ? NULL : refuse(&before->items[next], true);
        const struct git_setting *new = &change->after.items[i];
        if (next == before->count || !same_but_for_subsection(&before->items[next], new) ||
            !same_text(before->items[next].subsection, new->subsection))
            return refuse(new, false);
    }
}

static void drop_placeholders(struct git_file *file)
{
    for (char *mark; (mark = strstr(file->text, PLACEHOLDER)) != NULL;) {
        char *newline = memrchr(file->text, '\n', (size_t)(mark - file->text));
        char *line = newline != NULL ? newline + 1 : file->text;
        const char *rest = mark + strlen(PLACEHOLDER);
        memmove(line, rest, (size_t)(file->text + file->size - rest) + 1);
        file->size -= (size_t)(rest - line);
    }
}

/*
 * `git remote rename` first renames the remote, and only then its branches' settings. Meanwhile the
 * old name must lead somewhere harmless, or the host's `git push` would look for a directory.
 */
static bool add_placeholder(const struct change *change, struct git_file *file)
{
    FOR_EACH(setting, change->after) {
        const char *name = setting->value;
        if (!git_setting_is(setting, REMOTE_NAMES) || !has_remote(&change->before, name) ||
            has_remote(&change->after, name) || strpbrk(name, "\"\\") != NULL)
            continue;
        FREEING char *const without = file->text;
        file->text = format_text("%s[remote \"%s\"" PLACEHOLDER, without, name);
        file->size = strlen(file->text);
        return true;
    }
    return false;
}

static size_t parse_after(struct change *change)
{
    git_config_free(&change->after);
    return git_config_parse(change->file->text, change->file->size, &change->after);
}

char *settings_check(const struct git_context *context, struct git_file *file)
{
    struct change change = {.context = context, .file = file};
    if (file->before != NULL)
        (void)git_config_parse(file->before, file->size_before, &change.before);
    if (!context->after_run)
        drop_placeholders(file);
    size_t line = parse_after(&change);
    if (line == 0 && add_placeholder(&change, file))
        line = parse_after(&change);
    char *fault =
        line != 0 ? format_text("git could not read its line %zu", line) : compare(&change);
    git_config_free(&change.before);
    git_config_free(&change.after);
    return fault;
}
