#include "enforcer/helper/plan/own_files.h"

#include <string.h>
#include <sys/stat.h>

#include "enforcer/helper/plan/pool.h"

static void protect(const struct bounds *bounds, struct expansion *expansion, struct place place)
{
    bool exposed = bounds_hold(bounds, place.path);
    for (const struct link *link = place.links; link != NULL; link = link->earlier)
        exposed = exposed || bounds_hold(bounds, link->path);
    if (exposed && place.error == 0)
        *PUSH(expansion->candidates) = (struct candidate){{.kind = PATH_PROTECT}, place};
}

/* A bundle knows its sources by relative name only, so they are looked for beside it. */
static void protect_sources(const struct bounds *bounds, struct expansion *expansion,
                            const struct place *bundle)
{
    const struct policy *policy = &expansion->roots->launch->bundle.policy;
    const struct place directory = walk(NULL, parent_of(bundle->path));
    const char *previous = "";
    FOR_EACH(origin, policy->origins) {
        const char *file = policy_text(policy, origin->file);
        if (*file == '\0' || strcmp(file, previous) == 0)
            continue;
        previous = file;
        const struct place source = walk(&directory, file);
        if (S_ISREG(source.mode))
            protect(bounds, expansion, source);
    }
}

void own_files_cover(const struct bounds *bounds, struct expansion *expansion)
{
    const struct roots *roots = expansion->roots;
    const struct options *options = &roots->launch->options;
    if (bounds->count == 0 || roots->launch->in_place)
        return;
    FOR_EACH(path, options->protects)
        protect(bounds, expansion, roots_walk_argument(roots, *path));
    if (options->bundle == NULL)
        return;
    const struct place bundle = roots_walk_argument(roots, options->bundle);
    protect(bounds, expansion, bundle);
    if (bundle.error == 0)
        protect_sources(bounds, expansion, &bundle);
}
