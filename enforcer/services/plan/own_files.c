/*
 * This file protects the bundle, Ambit's programs, the stores of images, and the files that the
 * options name. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#include "enforcer/services/plan/own_files.h"

#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/image_store.h"
#include "enforcer/lib/match/path_kinds.h"
#include "enforcer/services/plan/pool.h"

static bool is_exposed(const struct bounds *bounds, const struct resolved_path *resolved)
{
    bool exposed = bounds_hold(bounds, resolved->path);
    for (const struct followed_link *link = resolved->links; link != NULL; link = link->earlier)
        exposed = exposed || bounds_hold(bounds, link->path);
    return exposed;
}

static void protect(const struct bounds *bounds, struct expansion *expansion,
                    struct resolved_path resolved)
{
    if (is_exposed(bounds, &resolved) && resolved.error == 0)
        *PUSH(expansion->candidates) = (struct candidate){{.kind = PATH_PROTECT}, resolved};
}

/* A bundle knows its sources by relative name only, so they are looked for beside it. */
static void protect_sources(const struct bounds *bounds, struct expansion *expansion,
                            const struct resolved_path *bundle)
{
    const struct policy *policy = &expansion->roots->launch->bundle.policy;
    const struct resolved_path directory = walk(NULL, parent_of(bundle->path));
    const char *previous = "";
    FOR_EACH(origin, policy->origins) {
        const char *file = policy_text(policy, origin->file);
        if (*file == '\0' || strcmp(file, previous) == 0)
            continue;
        previous = file;
        const struct resolved_path source = walk(&directory, file);
        if (S_ISREG(source.mode))
            protect(bounds, expansion, source);
    }
}

/* Whether the workload could make a file at this missing path, and so on the host. */
static bool can_create(const struct expansion *expansion, const struct resolved_path *resolved)
{
    FOR_EACH(grant, expansion->candidates)
        if (grant->entry.kind == PATH_WRITE && grant->resolved.error == 0 &&
            path_within(resolved->path, grant->resolved.path))
            return true;
    return false;
}

/*
 * The next launch runs these programs outside any sandbox. The core looks for each beside itself
 * and, if it lies in a `bin`, in libexec. It refuses one that is in both places, so an empty place
 * matters only if the other is empty too.
 */
static void protect_service(const struct bounds *bounds, struct expansion *expansion,
                            const struct resolved_path *directory, const char *name, bool is_used)
{
    FREEING char *const in_libexec = format_text("../libexec/ambit/%s", name);
    const bool in_bin = strcmp(strrchr(directory->path, '/'), "/bin") == 0;
    const struct resolved_path places[] = {walk(directory, name),
                                           walk(directory, in_bin ? in_libexec : name)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        protect(bounds, expansion, places[i]);
        if (is_used && places[0].error != 0 && places[1].error != 0 &&
            can_create(expansion, &places[i]))
            fail("the workload could put a program at %s, which the next launch would run; install "
                 "%s beside ambit-run, or keep that outside the writable trees",
                 places[i].path, name);
    }
}

/* A review has no `program`, and looks beside the compiler. */
static void protect_programs(const struct bounds *bounds, struct expansion *expansion)
{
    const char *program = expansion->roots->launch->program;
    const struct resolved_path self = walk(NULL, program != NULL ? program : "/proc/self/exe");
    if (self.error != 0)
        return;
    const struct resolved_path directory = walk(NULL, parent_of(self.path));
    protect(bounds, expansion, self);
    protect(bounds, expansion, walk(&directory, program != NULL ? "ambit" : "ambit-run"));
    protect(bounds, expansion, walk(&directory, "libambit.so.0"));
    protect_service(bounds, expansion, &directory, SERVICES_PROGRAM, program != NULL);
    protect_service(bounds, expansion, &directory, GATE_PROGRAM, false);
}

static void protect_named(const struct bounds *bounds, struct expansion *expansion,
                          const char *path)
{
    const struct resolved_path resolved = roots_walk_argument(expansion->roots, path);
    if (resolved.error != 0 && bounds_hold(bounds, resolved.path) &&
        !path_within(resolved.path, "/proc"))
        fail("cannot protect %s: %s; only a file that exists at launch can be protected", path,
             strerror(resolved.error));
    protect(bounds, expansion, resolved);
}

/* In place nothing can be covered, but there the workload can make no Unix socket. */
static void hide_socket(const struct bounds *bounds, struct expansion *expansion, const char *path)
{
    const struct resolved_path resolved = roots_walk_argument(expansion->roots, path);
    if (resolved.error != 0)
        fail("--hold %s: %s", path, strerror(resolved.error));
    if (!expansion->roots->launch->in_place)
        *PUSH(expansion->candidates) = (struct candidate){{.kind = PATH_HIDE}, resolved};
    else if (is_exposed(bounds, &resolved))
        fail("--hold %s: it lies in a parameter or a writable tree, where `isolation in-place` "
             "cannot protect it; keep the socket elsewhere",
             path);
}

/* Whether the workload could change the file, something in it, or a link on the way to it. */
static bool can_change(const struct resolved_path *tree, const struct resolved_path *resolved)
{
    bool changes =
        path_within(resolved->path, tree->path) || path_within(tree->path, resolved->path);
    for (const struct followed_link *link = resolved->links; link != NULL; link = link->earlier)
        changes = changes || path_within(link->path, tree->path);
    return changes;
}

static void refuse_if_writable(const struct expansion *expansion, const char *option,
                               const char *path)
{
    if (path == NULL)
        return;
    const struct resolved_path resolved = roots_walk_argument(expansion->roots, path);
    FOR_EACH(grant, expansion->candidates)
        if (kind_writes_host(grant->entry.kind) && grant->resolved.error == 0 &&
            can_change(&grant->resolved, &resolved))
            fail_rule(&expansion->roots->launch->bundle.policy, grant->entry.origin,
                      "the workload could change the file of %s %s, and `isolation in-place` "
                      "cannot protect it; keep the file outside every writable tree",
                      option, path);
}

/* Without mounts, a file is safe only where no rule makes it writable. */
static void check_in_place(const struct expansion *expansion)
{
    const struct options *options = &expansion->roots->launch->options;
    for (size_t i = 0; i < options->protects_given; i++)
        refuse_if_writable(expansion, "--protect", options->protects.items[i]);
    refuse_if_writable(expansion, "--trust", options->trust);
    refuse_if_writable(expansion, "--revoked", options->revoked);
    refuse_if_writable(expansion, "--approver", options->approver);
}

/* Every later run trusts what lies in a store, so this holds for a policy without an image too. */
static void protect_store(const struct bounds *bounds, struct expansion *expansion,
                          const char *path)
{
    const struct launch *launch = expansion->roots->launch;
    const struct resolved_path store = path[0] == '~' && strcspn(path, "/") == 1
                                           ? roots_walk(expansion->roots, path)
                                           : roots_walk_argument(expansion->roots, path);
    if (store.error != 0)
        return;
    FOR_EACH(grant, expansion->candidates) {
        const uint32_t kind = grant->entry.kind;
        if (!kind_writes_host(kind) || grant->resolved.error != 0)
            continue;
        if (path_within(grant->resolved.path, store.path) ||
            (launch->in_place && can_change(&grant->resolved, &store)))
            fail_rule(&launch->bundle.policy, grant->entry.origin,
                      "the workload could change the image store %s; grant only paths beside it",
                      store.path);
    }
    if (!launch->in_place)
        protect(bounds, expansion, store);
}

static void protect_stores(const struct bounds *bounds, struct expansion *expansion)
{
    const char *const stores[] = {expansion->roots->launch->options.store, "~/" IMAGE_STORE_IN_HOME,
                                  IMAGE_STORE_OF_ROOT};
    for (size_t i = 0; i < COUNT_OF(stores) && bounds->count > 0; i++)
        if (stores[i] != NULL)
            protect_store(bounds, expansion, stores[i]);
}

void own_files_cover(const struct bounds *bounds, struct expansion *expansion)
{
    const struct roots *roots = expansion->roots;
    const struct options *options = &roots->launch->options;
    if (options->hold != NULL && options->owner == NULL)
        hide_socket(bounds, expansion, options->hold);
    if (roots->launch->in_place)
        check_in_place(expansion);
    protect_stores(bounds, expansion);
    if (bounds->count == 0 || roots->launch->in_place)
        return;
    FOR_EACH(path, options->protects)
        protect_named(bounds, expansion, *path);
    protect_programs(bounds, expansion);
    if (options->bundle == NULL)
        return;
    const struct resolved_path bundle = roots_walk_argument(roots, options->bundle);
    protect(bounds, expansion, bundle);
    FREEING char *const signature = format_text("%s.sig", options->bundle);
    protect(bounds, expansion, roots_walk_argument(roots, signature));
    if (bundle.error == 0)
        protect_sources(bounds, expansion, &bundle);
}
