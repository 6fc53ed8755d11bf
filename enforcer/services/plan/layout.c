#include "enforcer/services/plan/layout.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/limit_files.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/script.h"

struct layer {
    const struct launch *launch;
    const struct view *view;
    const struct grants *grants;
    struct script script;
    const char *pinned; /* the last path whose parents were pinned */
    LIST(struct cover) covers;
    LIST(struct step) last; /* steps that must wait until the stash is no longer needed */
};

/* One path that has grants, with its verdict and that of its parent. */
struct spot {
    const char *path;
    const struct grant *link; /* if the host has a symlink here */
    bool leads_to_hidden; /* such a link gets a mount of its own, to notice its replacement by */
    origin_id origin;
    mode_t mode;
    uint32_t access;
    struct path_verdict here;
    struct path_verdict above;
};

static const char *root_of(const struct path_verdict *verdict)
{
    return verdict->tree == NULL ? "/" : verdict->tree->path;
}

/* Only root can map, and under sudo it lends no more than the invoking user's own files. */
static bool is_mapped(const struct launch *launch, const struct grant *tree)
{
    const uint32_t kind = tree->entry.kind;
    const bool wanted =
        kind == PATH_SOCKET ? !(tree->mode & S_IWOTH) : tree->personal && kind != PATH_DEVICE;
    return wanted && launch->privileged && tree->owner != launch->workload.uid &&
           (launch->caller.uid == 0 || tree->owner == launch->caller.uid);
}

/* The mount that gives a path this verdict. Devices and sockets work on a read-only one. */
static struct step mount_for(const struct layer *layer, const struct path_verdict *verdict)
{
    const struct grant *tree = verdict->tree;
    assert(tree != NULL);
    const bool special = tree->entry.kind == PATH_DEVICE || tree->entry.kind == PATH_SOCKET;
    const bool usable_device = tree->entry.kind == PATH_DEVICE && verdict->protect == NULL;
    struct step step = {.attributes = (verdict->writable && !special ? 0 : MOUNT_ATTR_RDONLY) |
                                      (verdict->mappable ? 0 : MOUNT_ATTR_NOEXEC) |
                                      (usable_device ? 0 : MOUNT_ATTR_NODEV)};
    if (shows_host(verdict) && is_mapped(layer->launch, tree)) {
        step.mapped = true;
        step.owner = tree->owner;
        step.group = tree->group;
    }
    return step;
}

static bool same_mount(const struct step *a, const struct step *b)
{
    return a->attributes == b->attributes && a->mapped == b->mapped && a->owner == b->owner &&
           a->group == b->group;
}

static bool is_narrower(const struct spot *spot)
{
    return (spot->above.readable && !spot->here.readable) ||
           (spot->above.writable && !spot->here.writable) ||
           (spot->above.mappable && !spot->here.mappable);
}

/* The root of a mount needs no pin, and nor does what lies in a read-only directory. */
static bool can_be_renamed(const struct layer *layer, const char *directory)
{
    const struct path_verdict above = match_path(layer->grants, parent_of(directory));
    const struct path_verdict here = match_path(layer->grants, directory);
    return above.writable && here.writable && backing_of(&above) == backing_of(&here);
}

/* Up to the root: a rename in scratch space would also take the path away from its cover. */
static void pin_parents(struct layer *layer, const struct spot *spot)
{
    for (const char *end = spot->path; (end = strchr(end + 1, '/')) != NULL;) {
        const char *directory = pool_join("/", spot->path + 1, (size_t)(end - spot->path) - 1);
        const bool pinned = layer->pinned != NULL && strcmp(layer->pinned, directory) != 0 &&
                            path_within(layer->pinned, directory);
        if (!pinned && can_be_renamed(layer, directory))
            script_pin(&layer->script, spot->origin, directory);
    }
    layer->pinned = spot->path;
}

static void add_cover(struct layer *layer, const struct spot *spot)
{
    if (!shows_host(&spot->above) || !(is_narrower(spot) || spot->leads_to_hidden))
        return;
    /* What the workload itself creates at a missing path is its own, or is quarantined. */
    const bool withheld = spot->here.hide != NULL || spot->here.deny_run != NULL;
    if (spot->mode == 0 && (spot->above.writable || !withheld))
        return;
    *PUSH(layer->covers) = (struct cover){spot->path, spot->origin, withheld};
    pin_parents(layer, spot);
}

static void add_mount(struct layer *layer, const struct spot *spot, struct step step)
{
    step.origin = spot->origin;
    step.path = spot->path;
    step.access = spot->access;
    if (shows_host(&spot->above)) {
        if (spot->mode == 0)
            fail_rule(
                &layer->launch->bundle.policy, spot->origin,
                "%s does not exist, and Ambit creates nothing in the host's %s; create it first",
                spot->path, root_of(&spot->above));
        if (spot->above.writable && spot->here.tree->path != spot->above.tree->path)
            pin_parents(layer, spot);
    } else if (strcmp(spot->path, "/") != 0) {
        const mode_t mode = S_ISDIR(step.mode) ? S_IFDIR | 0755 : S_IFREG | 0644;
        script_make(&layer->script, root_of(&spot->above),
                    (struct step){.origin = spot->origin,
                                  .path = spot->path,
                                  .mode = mode,
                                  .owned = spot->above.writable});
    }
    script_add(&layer->script, step);
}

static void allow_only(struct layer *layer, const struct spot *spot)
{
    const struct path_verdict *above = &spot->above;
    const uint32_t inherited = (above->tree == NULL ? 0 : above->tree->entry.access) |
                               (above->run == NULL ? 0 : above->run->entry.access);
    if ((spot->access & ~inherited) != 0 && spot->mode != 0)
        script_add(&layer->script, (struct step){.kind = STEP_ALLOW,
                                                 .origin = spot->origin,
                                                 .path = spot->path,
                                                 .access = spot->access});
}

/* A tmpfs counts against the memory limit, so a draft gets only a share of that. */
static bool fits_in_memory(const struct launch *launch, uint64_t size)
{
    enum {
        ALWAYS_IN_MEMORY = 16 << 20,
        MOST_IN_MEMORY = 1 << 30,
        SHARE_OF_MEMORY = 4
    };
    const struct limit *limit = policy_limit(&launch->bundle.policy, LIMIT_MEMORY);
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    const uint64_t memory = limit != NULL && limit->value < installed ? limit->value : installed;
    return size <= ALWAYS_IN_MEMORY || (size <= MOST_IN_MEMORY && size <= memory / SHARE_OF_MEMORY);
}

static void lay_host(struct layer *layer, const struct spot *spot)
{
    struct step step = mount_for(layer, &spot->here);
    const bool new_draft =
        backing_of(&spot->here) == BACKING_DRAFT && strcmp(spot->here.tree->path, spot->path) == 0;
    if (!new_draft && backing_of(&spot->above) == backing_of(&spot->here)) {
        const struct step outer = mount_for(layer, &spot->above);
        if ((same_mount(&step, &outer) && !spot->leads_to_hidden) || spot->mode == 0) {
            allow_only(layer, spot);
            return;
        }
    }
    step.mode = spot->mode & S_IFMT;
    step.kind = new_draft ? STEP_DRAFT : STEP_BIND;
    step.size = spot->here.tree->entry.size;
    step.on_disk = new_draft && !fits_in_memory(layer->launch, step.size);
    if (backing_of(&spot->here) == BACKING_DRAFT && !new_draft)
        step = (struct step){.kind = STEP_REBIND,
                             .text = spot->path,
                             .mode = step.mode,
                             .attributes = step.attributes};
    add_mount(layer, spot, step);
}

/* It is mounted writable, since mount points are still to be made in it, and sealed at the end. */
static void lay_memory(struct layer *layer, const struct spot *spot, uint64_t size)
{
    const mode_t permissions = spot->here.writable && (spot->mode & S_ISVTX) ? 01777 : 0755;
    add_mount(layer, spot,
              (struct step){.kind = STEP_TMPFS,
                            .mode = S_IFDIR | permissions,
                            .attributes = spot->here.mappable ? MOUNT_ATTR_NODEV : INERT,
                            .size = size});
    if (!spot->here.writable)
        *PUSH(layer->last) = (struct step){.kind = STEP_SEAL, .path = spot->path};
}

static void lay_generated(struct layer *layer, const struct spot *spot)
{
    struct step step = {.path = spot->path,
                        .text = spot->here.tree->text,
                        .mode = S_IFREG | 0644,
                        .size = spot->here.tree->entry.size};
    if (backing_of(&spot->above) == BACKING_NONE) {
        step.access = spot->access;
        script_make(&layer->script, root_of(&spot->above), step);
    } else if (spot->mode != 0 || !shows_host(&spot->above)) {
        const char *source = script_stash_node(&layer->script, step);
        add_mount(layer, spot,
                  (struct step){
                      .kind = STEP_REBIND, .text = source, .mode = S_IFREG, .attributes = SEALED});
    }
}

/* The tmpfs holds only mount points, and is out of reach once the files lie on top of it. */
static void lay_limit_files(struct layer *layer, const struct spot *spot)
{
    add_mount(layer, spot,
              (struct step){.kind = STEP_TMPFS, .mode = S_IFDIR | 0755, .attributes = INERT});
    limit_files_lay(layer->view, &layer->script);
}

static void lay_baseline(struct layer *layer, const struct spot *spot)
{
    const uint32_t kind = spot->here.tree->entry.kind;
    const uint32_t sealed = spot->here.writable ? 0 : MOUNT_ATTR_RDONLY;
    if (kind == MOUNT_GENERATED && S_ISDIR(spot->mode))
        lay_limit_files(layer, spot);
    else if (kind == MOUNT_GENERATED)
        lay_generated(layer, spot);
    else if (kind == MOUNT_TERMINALS)
        add_mount(layer, spot,
                  (struct step){
                      .kind = STEP_TERMINALS, .mode = S_IFDIR, .attributes = MOUNT_ATTR_NOEXEC});
    else if (kind == MOUNT_PROC)
        *PUSH(layer->last) = (struct step){.kind = STEP_PROC,
                                           .path = spot->path,
                                           .mode = S_IFDIR,
                                           .attributes = INERT | sealed,
                                           .access = spot->access};
    else if (backing_of(&spot->above) != BACKING_NONE)
        lay_memory(layer, spot, 0);
    else
        script_make(&layer->script, "/", (struct step){.path = spot->path, .mode = S_IFDIR | 0755});
}

static void lay_spot(struct layer *layer, const struct spot *spot)
{
    const bool is_tree = spot->here.tree != NULL && strcmp(spot->here.tree->path, spot->path) == 0;
    const enum backing backing = backing_of(&spot->here);
    if (spot->above.hide != NULL || backing_of(&spot->above) == BACKING_BASELINE)
        return;
    if (!is_tree || backing != BACKING_BASELINE)
        add_cover(layer, spot);

    if (spot->here.hide != NULL) {
        if (shows_host(&spot->above) && spot->mode != 0)
            script_mask(&layer->script, spot->origin, spot->path, spot->mode);
    } else if (shows_host(&spot->here)) {
        lay_host(layer, spot);
    } else if (is_tree && backing == BACKING_SCRATCH) {
        lay_memory(layer, spot, spot->here.tree->entry.size);
    } else if (is_tree) {
        lay_baseline(layer, spot);
    } else if (spot->link != NULL) {
        script_make(&layer->script, root_of(&spot->above),
                    (struct step){.origin = spot->origin,
                                  .path = spot->path,
                                  .text = spot->link->text,
                                  .mode = S_IFLNK,
                                  .owned = spot->above.writable});
    }
}

/* Without mounts nothing can be taken away beneath a grant. */
static void lay_spot_in_place(struct layer *layer, const struct spot *spot)
{
    if (is_narrower(spot) && spot->origin != ORIGIN_BASELINE)
        fail_rule(&layer->launch->bundle.policy, spot->origin,
                  "%s lies in %s, and `isolation in-place` cannot take rights away beneath a "
                  "grant; grant only the paths beside it",
                  spot->path, root_of(&spot->above));
    allow_only(layer, spot);
}

static uint32_t rights_of(const struct grant *grant, const struct path_verdict *verdict)
{
    const uint32_t access = grant->entry.access;
    if (!verdict->readable || (grant->entry.kind == MOUNT_LOADER && !verdict->mappable))
        return 0;
    const uint32_t looking = RIGHT_READ_FILE | RIGHT_READ_DIR | RIGHT_EXECUTE;
    return verdict->writable ? access : access & looking;
}

/* Gathers the grants from `*next` on that share a path. */
static struct spot take_spot(const struct grants *grants, size_t *next)
{
    struct spot spot = {.path = grants->items[*next].path};
    spot.here = match_path(grants, spot.path);
    if (strcmp(spot.path, "/") != 0)
        spot.above = match_path(grants, parent_of(spot.path));
    for (; *next < grants->count && strcmp(grants->items[*next].path, spot.path) == 0; ++*next) {
        const struct grant *grant = &grants->items[*next];
        if (grant->entry.kind == MOUNT_LINK)
            spot.link = grant;
        if (spot.origin == ORIGIN_BASELINE || kind_is_denial(grant->entry.kind))
            spot.origin = grant->entry.origin;
        spot.leads_to_hidden |= grant->leads_to_hidden;
        spot.mode = spot.mode != 0 ? spot.mode : grant->mode;
        spot.access |= rights_of(grant, &spot.here);
    }
    return spot;
}

static void lay_root(struct layer *layer, size_t *next)
{
    struct spot root = {.path = "/"};
    if (layer->grants->count > 0 && strcmp(layer->grants->items[0].path, "/") == 0)
        root = take_spot(layer->grants, next);
    if (root.here.hide != NULL)
        fail_rule(&layer->launch->bundle.policy, root.origin, "it would hide everything");

    root.access |= RIGHT_READ_DIR;
    layer->script.root_is_hosts = shows_host(&root.here);
    if (layer->script.root_is_hosts) {
        lay_host(layer, &root);
        return;
    }
    lay_memory(layer, &root, root.here.tree == NULL ? 0 : root.here.tree->entry.size);
    script_make(&layer->script, "/", (struct step){.path = "/proc", .mode = S_IFDIR | 0755});
}

static struct layout finish(struct layer *layer)
{
    struct script *script = &layer->script;
    script_end_pins(script);
    FOR_EACH(step, layer->last)
        script_add(script, *step);

    struct layout layout = {
        .steps = {pool_copy(script->steps.items, script->steps.count * sizeof(struct step)),
                  script->steps.count},
        .covers = {pool_copy(layer->covers.items, layer->covers.count * sizeof(struct cover)),
                   layer->covers.count},
    };
    FOR_EACH(step, layout.steps)
        layout.writes_as_another |= step->mapped && !(step->attributes & MOUNT_ATTR_RDONLY);
    free(script->steps.items);
    free(layer->covers.items);
    free(layer->last.items);
    return layout;
}

struct layout layout_view(const struct view *view)
{
    struct layer layer = {.launch = view->roots.launch, .view = view, .grants = &view->grants};
    size_t next = 0;
    if (!layer.launch->in_place)
        lay_root(&layer, &next);
    while (next < view->grants.count) {
        const struct spot spot = take_spot(&view->grants, &next);
        (layer.launch->in_place ? lay_spot_in_place : lay_spot)(&layer, &spot);
    }
    return finish(&layer);
}
