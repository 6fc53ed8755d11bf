/* This file lists a repository's hook folders, and the scripts that their entries link to. */
#include "enforcer/services/plan/git/hooks.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/pool.h"

static void visit_folder(const struct resolved_path *folder, git_hook_visitor *visit, void *context)
{
    bool has_program = false;
    errno = 0;
    DIR *stream = S_ISDIR(folder->mode) ? opendir(folder->path) : NULL;
    for (const struct dirent *entry;
         stream != NULL && (errno = 0, entry = readdir(stream)) != NULL;) {
        if (strchr(entry->d_name, '.') != NULL) /* a sample: no hook has a dot in its name */
            continue;
        const struct resolved_path hook =
            walk(NULL, pool_join(folder->path, entry->d_name, strlen(entry->d_name)));
        has_program |= is_program(&hook);
        if (hook.links != NULL && !path_within(hook.path, folder->path))
            visit(context, &hook, is_program(&hook));
    }
    if (is_transient_error(errno)) /* a script that a hook links to would go unprotected */
        fail("cannot list the hooks in %s: %m", folder->path);
    if (stream != NULL)
        closedir(stream);
    if (!S_ISCHR(folder->mode)) /* /dev/null turns hooks off */
        visit(context, folder, has_program);
}

void git_hooks_visit(const char *work_tree, const char *common_directory,
                     const word_list *configured, git_hook_visitor *visit, void *context)
{
    const struct resolved_path start = walk(NULL, work_tree);
    const struct resolved_path own =
        walk(NULL, pool_join(common_directory, "hooks", strlen("hooks")));
    visit_folder(&own, visit, context);
    FOR_EACH(path, *configured) {
        const struct resolved_path folder = walk(&start, *path);
        visit_folder(&folder, visit, context);
        /* Each of husky's hooks runs the script of its name in the folder above. */
        const char *husky = strstr(folder.path, "/.husky/_");
        if (husky != NULL && husky[strlen("/.husky/_")] == '\0') {
            const struct resolved_path scripts = walk(NULL, parent_of(folder.path));
            visit(context, &scripts, false);
        }
    }
}

struct skipped {
    const struct grants *grants;
    const char *path;
};

static void note_skipped(void *context, const struct resolved_path *hooks, bool has_program)
{
    struct skipped *skipped = context;
    const struct path_verdict verdict = match_path(skipped->grants, hooks->path);
    if (has_program && !(verdict.runnable && shows_host(&verdict)))
        skipped->path = hooks->path;
}

const char *git_hooks_find_skipped(const struct grants *grants, const char *work_tree,
                                   const char *common_directory, const word_list *configured)
{
    struct skipped skipped = {grants, NULL};
    git_hooks_visit(work_tree, common_directory, configured, note_skipped, &skipped);
    return skipped.path;
}

char *git_hooks_explain_skipped(const char *path)
{
    return format_text("git skips the hooks in %s, since they may not run; add `run \"%s\"`", path,
                       path);
}
