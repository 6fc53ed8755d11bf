#include "enforcer/services/plan/draft_mounts.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"

static bool has_own_rule(const struct view *view, const struct step *draft, const char *path)
{
    const struct path_verdict verdict = match_path(&view->grants, path);
    return verdict.hide != NULL || strcmp(verdict.tree->path, draft->path) != 0;
}

void refuse_mounts_beneath(const struct view *view, const struct step *draft)
{
    const struct launch *launch = view->roots.launch;
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (table == NULL)
        fail("cannot read the table of mounts: %m");
    char line[8 * PATH_MAX];
    for (struct mntent mount; getmntent_r(table, &mount, line, sizeof(line)) != NULL;) {
        const char *path = mount.mnt_dir;
        if (!path_within(path, draft->path) || strcmp(path, draft->path) == 0)
            continue;
        /* Rootless, the kernel makes no layer of such a directory at all. */
        if (!launch->privileged || !has_own_rule(view, draft, path))
            fail_rule(&launch->bundle.policy, draft->origin,
                      "a draft cannot span the mount at %s; %s", path,
                      launch->privileged ? "give that path a rule of its own"
                                         : "draft the directories beside it instead");
    }
    endmntent(table);
}
