/*
 * This file turns the grants of a view into mounts, masks, pins and Landlock rules. The planner
 * calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/layout.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/denials.h"
#include "enforcer/services/plan/kernel_files.h"
#include "enforcer/services/plan/limit_files.h"
#include "enforcer/services/plan/lstat_cache.h"
#include "enforcer/services/plan/places.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/step_list.h"

struct layer {
    const struct launch *launch;
    const struct view *view;
    const struct grants *grants;
    struct step_list list;
    const char *pinned; /* the last path whose parents were pinned */
    const char *parent; /* of the last mount point */
    struct path_verdict of_parent;
    LIST(struct cover) covers;
    LIST(struct cover) written_files;
    LIST(struct step) put_off; /* see `put_off_cover` */
    LIST(struct step)
    last; /* steps that must wait until the staging directory is no longer needed */
};

/* One path that has grants, with its verdict and that of its parent. */
struct mount_point {
    const char *path;
    const struct grant *link; /* if the host has a symlink here */
    bool leads_to_hidden; /* such a link gets a mount of its own, to notice its replacement by */
    origin_id origin;
    bool is_best_effort;
    bool has_grants_beneath;
    mode_t mode;
    uint32_t access;
    struct path_verdict here;
    struct path_verdict above;
};

static const char *root_of(const struct path_verdict *verdict)
{
    return verdict->tree == NULL ? "/" : verdict->tree->path;
}

static bool is_served(const struct path_verdict *verdict)
{
    return verdict->tree != NULL && verdict->tree->served != SERVED_NOT;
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

static bool is_narrower(const struct mount_point *point)
{
    return (point->above.readable && !point->here.readable) ||
           (point->above.writable && !point->here.writable) ||
           (point->above.mappable && !point->here.mappable);
}

/* The root of a mount needs no pin, and nor does what lies in a read-only directory. */
static bool can_be_renamed(const struct layer *layer, const char *directory)
{
    const struct path_verdict above = match_path(layer->grants, parent_of(directory));
    const struct path_verdict here = match_path(layer->grants, directory);
    return above.writable && here.writable && !is_served(&above) && !is_served(&here) &&
           backing_of(&above) == backing_of(&here);
}

/* Up to the root: a rename in scratch space would also take the path away from its cover. */
static void pin_parents(struct layer *layer, const struct mount_point *point)
{
    for (const char *end = point->path; (end = strchr(end + 1, '/')) != NULL;) {
        const char *directory = pool_join("/", point->path + 1, (size_t)(end - point->path) - 1);
        const bool pinned = layer->pinned != NULL && strcmp(layer->pinned, directory) != 0 &&
                            path_within(layer->pinned, directory);
        if (!pinned && can_be_renamed(layer, directory))
            step_list_pin(&layer->list, point->origin, directory);
    }
    layer->pinned = point->path;
}

/* Returns whether the path's mount is a cover. */
static bool add_cover(struct layer *layer, const struct mount_point *point)
{
    /* If the host replaces a directory that the git service serves, the new one is read-only. */
    const bool is_view = is_served(&point->here) && point->here.hide == NULL;
    if (!shows_host(&point->above) || is_served(&point->above) ||
        !(is_narrower(point) || point->leads_to_hidden || is_view))
        return false;
    /* What appears at a missing path that is only protected is left to the quarantine. */
    if (point->mode == 0 && point->here.hide == NULL && point->here.deny_run == NULL)
        return false;
    const char *source = places_source(layer->view, point->path);
    if (walk_is_in_image(source)) /* which never changes, and in which nothing can be renamed */
        return false;
    *PUSH(layer->covers) =
        (struct cover){.path = source,
                       .origin = point->origin,
                       .masks = point->here.hide != NULL,
                       .stops_writing = is_view || point->leads_to_hidden ||
                                        (point->above.writable && !point->here.writable),
                       .stops_running = point->above.mappable && !point->here.mappable,
                       .is_best_effort = point->is_best_effort,
                       .exists = point->mode != 0};
    if (point->mode != 0 || !point->above.writable)
        pin_parents(layer, point);
    return true;
}

static void add_mount(struct layer *layer, const struct mount_point *point, struct step step)
{
    step.origin = point->origin;
    step.path = point->path;
    step.access = point->access;
    if (shows_host(&point->above)) {
        if (point->mode == 0 && walk_is_in_image(places_source(layer->view, point->path)))
            fail_rule(&layer->launch->bundle.policy, point->origin,
                      "the image has no %s, and nothing can be made in its %s; name a directory "
                      "that it has, or one outside that",
                      point->path, root_of(&point->above));
        if (point->mode == 0)
            fail_rule(
                &layer->launch->bundle.policy, point->origin,
                "%s does not exist, and Ambit creates nothing in the host's %s; create it first",
                places_source(layer->view, point->path),
                places_source(layer->view, root_of(&point->above)));
        if (point->above.writable && point->here.tree->path != point->above.tree->path)
            pin_parents(layer, point);
    } else if (strcmp(point->path, "/") != 0) {
        const mode_t mode = S_ISDIR(step.mode) ? S_IFDIR | 0755 : S_IFREG | 0644;
        step_list_make(&layer->list, root_of(&point->above),
                       (struct step){.origin = point->origin,
                                     .path = point->path,
                                     .mode = mode,
                                     .owned = point->above.writable});
    }
    step_list_add(&layer->list, step);
}

static void allow_only(struct layer *layer, const struct mount_point *point)
{
    const struct path_verdict *above = &point->above;
    const uint32_t inherited = (above->tree == NULL ? 0 : above->tree->entry.access) |
                               (above->run == NULL ? 0 : above->run->entry.access);
    if ((point->access & ~inherited) != 0 && point->mode != 0)
        step_list_add(&layer->list, (struct step){.kind = STEP_ALLOW,
                                                  .origin = point->origin,
                                                  .path = point->path,
                                                  .access = point->access});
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

static void lay_host(struct layer *layer, const struct mount_point *point)
{
    struct step step = mount_for(layer, &point->here);
    const bool new_draft = backing_of(&point->here) == BACKING_DRAFT &&
                           strcmp(point->here.tree->path, point->path) == 0;
    if (!new_draft && !is_served(&point->above) &&
        backing_of(&point->above) == backing_of(&point->here)) {
        const struct step outer = mount_for(layer, &point->above);
        if ((same_mount(&step, &outer) && !point->leads_to_hidden) || point->mode == 0) {
            allow_only(layer, point);
            return;
        }
    }
    step.mode = point->mode & S_IFMT;
    step.kind = new_draft ? STEP_DRAFT : STEP_BIND;
    step.text = point->here.tree->source != NULL ? places_source(layer->view, point->path) : NULL;
    step.size = point->here.tree->entry.size;
    step.on_disk = new_draft && !fits_in_memory(layer->launch, step.size);
    if (backing_of(&point->here) == BACKING_DRAFT && !new_draft)
        step = (struct step){.kind = STEP_REBIND,
                             .text = point->path,
                             .mode = step.mode,
                             .attributes = step.attributes};
    add_mount(layer, point, step);
}

/* The git service itself enforces what is hidden or read-only in a view, so only code needs mounts.
 */
static void lay_served(struct layer *layer, const struct mount_point *point)
{
    const struct step step = {.kind = is_served(&point->above) ? STEP_REBIND : STEP_FUSE,
                              .text = is_served(&point->above) ? point->path : NULL,
                              .mode = point->mode & S_IFMT,
                              .attributes = point->here.mappable ? MOUNT_ATTR_NODEV : INERT};
    if (step.kind == STEP_REBIND && point->here.mappable && !point->above.mappable)
        fail_rule(&layer->launch->bundle.policy, point->origin,
                  "%s lies in a directory that `checkout` serves, and only all of that can hold "
                  "code; name %s instead",
                  point->path, root_of(&point->above));
    if (step.kind == STEP_FUSE || (point->mode != 0 && point->here.readable &&
                                   point->above.mappable && !point->here.mappable))
        add_mount(layer, point, step);
    else if (point->here.readable)
        allow_only(layer, point);
}

/* It is mounted writable, since mount points are still to be made in it, and sealed at the end. */
static void lay_memory(struct layer *layer, const struct mount_point *point, uint64_t size)
{
    const mode_t permissions = point->here.writable && (point->mode & S_ISVTX) ? 01777 : 0755;
    add_mount(layer, point,
              (struct step){.kind = STEP_TMPFS,
                            .mode = S_IFDIR | permissions,
                            .attributes = point->here.mappable ? MOUNT_ATTR_NODEV : INERT,
                            .size = size});
    if (!point->here.writable)
        *PUSH(layer->last) = (struct step){.kind = STEP_SEAL, .path = point->path};
}

static void lay_generated(struct layer *layer, const struct mount_point *point)
{
    struct step step = {.path = point->path,
                        .text = point->here.tree->text,
                        .mode = S_IFREG | 0644,
                        .size = point->here.tree->entry.size};
    if (backing_of(&point->above) == BACKING_NONE) {
        step.access = point->access;
        step_list_make(&layer->list, root_of(&point->above), step);
    } else if (point->mode != 0 || !shows_host(&point->above)) {
        const char *source = step_list_stage_node(&layer->list, step);
        add_mount(layer, point,
                  (struct step){
                      .kind = STEP_REBIND, .text = source, .mode = S_IFREG, .attributes = SEALED});
    }
}

/* The tmpfs holds only mount points, and is out of reach once the files lie on top of it. */
static void lay_limit_files(struct layer *layer, const struct mount_point *point)
{
    add_mount(layer, point,
              (struct step){.kind = STEP_TMPFS, .mode = S_IFDIR | 0755, .attributes = INERT});
    limit_files_add_steps(layer->view, &layer->list);
}

static void lay_baseline(struct layer *layer, const struct mount_point *point)
{
    const uint32_t kind = point->here.tree->entry.kind;
    /* Through /proc a guest's kernel could have its file server write to that server's memory. */
    const uint32_t sealed =
        point->here.writable && !runs_in_vm(layer->launch) ? 0 : MOUNT_ATTR_RDONLY;
    if (kind == MOUNT_GENERATED && S_ISDIR(point->mode))
        lay_limit_files(layer, point);
    else if (kind == MOUNT_GENERATED)
        lay_generated(layer, point);
    else if (kind == MOUNT_TERMINALS)
        add_mount(layer, point,
                  (struct step){
                      .kind = STEP_TERMINALS, .mode = S_IFDIR, .attributes = MOUNT_ATTR_NOEXEC});
    else if (kind == MOUNT_PROC)
        *PUSH(layer->last) = (struct step){.kind = STEP_PROC,
                                           .path = point->path,
                                           .mode = S_IFDIR,
                                           .attributes = INERT | sealed,
                                           .access = point->access};
    else if (backing_of(&point->above) != BACKING_NONE)
        lay_memory(layer, point, 0);
    else
        step_list_make(&layer->list, "/",
                       (struct step){.path = point->path, .mode = S_IFDIR | 0755});
}

/*
 * To copy a directory for its pin, the kernel looks at every mount in the same tree. With the
 * covers among those, the time would grow with the square of their number. So a cover's own step,
 * which is the last one added, waits until all pins are made, unless something must be mounted
 * beneath it.
 */
static void put_off_cover(struct layer *layer, const struct mount_point *point)
{
    const struct step *step = &layer->list.steps.items[layer->list.steps.count - 1];
    if (point->has_grants_beneath || step->path != point->path || !(step->flags & STEP_MAY_FAIL))
        return;
    *PUSH(layer->put_off) = *step;
    layer->list.steps.count--;
}

static void add_mount_steps(struct layer *layer, const struct mount_point *point)
{
    const bool is_tree =
        point->here.tree != NULL && strcmp(point->here.tree->path, point->path) == 0;
    const enum backing backing = backing_of(&point->here);
    if (point->above.hide != NULL || backing_of(&point->above) == BACKING_BASELINE)
        return;
    const size_t first = layer->list.steps.count;
    const bool is_cover = (!is_tree || backing != BACKING_BASELINE) && add_cover(layer, point);
    if (backing == BACKING_HOST && point->here.writable && S_ISREG(point->mode) &&
        !shows_host(&point->above))
        *PUSH(layer->written_files) = (struct cover){
            .path = places_source(layer->view, point->path), .origin = point->origin};

    if (is_served(&point->here) && (point->here.hide == NULL || is_served(&point->above))) {
        lay_served(layer, point);
    } else if (point->here.hide != NULL) {
        if (shows_host(&point->above) && point->mode != 0)
            step_list_mask(&layer->list, point->origin, point->path, point->mode);
    } else if (shows_host(&point->here)) {
        lay_host(layer, point);
    } else if (is_tree && backing == BACKING_SCRATCH) {
        lay_memory(layer, point, point->here.tree->entry.size);
    } else if (is_tree) {
        lay_baseline(layer, point);
    } else if (point->link != NULL) {
        step_list_make(&layer->list, root_of(&point->above),
                       (struct step){.origin = point->origin,
                                     .path = point->path,
                                     .text = point->link->text,
                                     .mode = S_IFLNK,
                                     .owned = point->above.writable});
    }
    for (size_t i = first; is_cover && i < layer->list.steps.count; i++) {
        struct step *step = &layer->list.steps.items[i];
        if (step->kind == STEP_REBIND || step->kind == STEP_BIND)
            step->flags |= STEP_MAY_FAIL;
    }
    if (layer->list.steps.count > first)
        put_off_cover(layer, point);
}

/* Without mounts nothing can be taken away beneath a grant. */
static void add_in_place_steps(struct layer *layer, const struct mount_point *point)
{
    if (is_narrower(point) && point->origin != ORIGIN_BASELINE)
        fail_rule(&layer->launch->bundle.policy, point->origin,
                  "%s lies in %s, and `isolation in-place` cannot take rights away beneath a "
                  "grant; grant only the paths beside it",
                  point->path, root_of(&point->above));
    allow_only(layer, point);
}

static uint32_t rights_of(const struct grant *grant, const struct path_verdict *verdict)
{
    const uint32_t access = grant->entry.access;
    if (!verdict->readable || (grant->entry.kind == MOUNT_LOADER && !verdict->mappable))
        return 0;
    const uint32_t looking = RIGHT_READ_FILE | RIGHT_READ_DIR | RIGHT_EXECUTE;
    return verdict->writable ? access : access & looking;
}

/* Most paths follow a sibling, as the commands in /usr/bin do. */
static struct path_verdict verdict_above(struct layer *layer, const char *path)
{
    const char *parent = parent_of(path);
    if (layer->parent == NULL || strcmp(layer->parent, parent) != 0)
        layer->of_parent = match_path(layer->grants, parent);
    layer->parent = parent;
    return layer->of_parent;
}

/* Gathers the grants from `*next` on that share a path. */
static struct mount_point take_mount_point(struct layer *layer, size_t *next)
{
    const struct grants *grants = layer->grants;
    struct mount_point point = {.path = grants->items[*next].path};
    bool is_strict = false;
    point.here = match_path(grants, point.path);
    if (strcmp(point.path, "/") != 0)
        point.above = verdict_above(layer, point.path);
    for (; *next < grants->count && strcmp(grants->items[*next].path, point.path) == 0; ++*next) {
        const struct grant *grant = &grants->items[*next];
        if (grant->entry.kind == MOUNT_LINK)
            point.link = grant;
        if (point.origin == ORIGIN_BASELINE || kind_is_denial(grant->entry.kind))
            point.origin = grant->entry.origin;
        if (grant->entry.kind == PATH_PROTECT) /* one strict rule makes it strict */
            is_strict |= !(grant->entry.flags & RULE_BEST_EFFORT);
        point.is_best_effort =
            !is_strict && (point.is_best_effort || grant->entry.kind == PATH_PROTECT);
        point.leads_to_hidden |= grant->leads_to_hidden;
        point.mode = point.mode != 0 ? point.mode : grant->mode;
        point.access |= rights_of(grant, &point.here);
    }
    point.has_grants_beneath =
        *next < grants->count && path_within(grants->items[*next].path, point.path);
    return point;
}

static void lay_root(struct layer *layer, size_t *next)
{
    struct mount_point root = {.path = "/"};
    if (layer->grants->count > 0 && strcmp(layer->grants->items[0].path, "/") == 0)
        root = take_mount_point(layer, next);
    if (root.here.hide != NULL)
        fail_rule(&layer->launch->bundle.policy, root.origin, "it would hide everything");

    root.access |= RIGHT_READ_DIR;
    layer->list.root_is_hosts = shows_host(&root.here);
    if (layer->list.root_is_hosts) {
        lay_host(layer, &root);
        return;
    }
    lay_memory(layer, &root, root.here.tree == NULL ? 0 : root.here.tree->entry.size);
    step_list_make(&layer->list, "/", (struct step){.path = "/proc", .mode = S_IFDIR | 0755});
}

typedef LIST(struct denial_reach) reach_list;

static reach_list reach_of_denials(const struct view *view)
{
    const wildcard_list denials = denials_list(view);
    reach_list reaches = {0};
    lstat_cache_enable(true);
    FOR_EACH(denial, denials)
        *PUSH(reaches) = denial_reach_of(denial);
    lstat_cache_enable(false);
    free(denials.items);
    return reaches;
}

/* Whether a file that the watcher may have to cover can be opened through this mount. */
static bool shows_denials(const struct layer *layer, const reach_list *denials, const char *tree)
{
    FOR_EACH(cover, layer->covers)
        if (path_within(cover->path, tree))
            return true;
    FOR_EACH(denial, *denials)
        if (denial_may_match_in(*denial, tree))
            return true;
    return false;
}

/* Has the builder prepare for the watcher, if one is needed. A review needs none. */
static bool prepare_watching(struct layer *layer)
{
    if (layer->launch->in_place || layer->launch->program == NULL)
        return false;
    /* gVisor's file server works on copies of the mounts, which carry no fanotify mark. */
    const bool has_reports = layer->launch->privileged && !runs_in_gvisor(layer->launch);
    const reach_list denials = reach_of_denials(layer->view);
    bool is_watched = layer->covers.count + layer->written_files.count > 0;
    FOR_EACH(step, layer->list.steps) {
        const bool is_hosts = (step->kind == STEP_BIND || step->kind == STEP_DRAFT) &&
                              !walk_is_in_image(step_source(step));
        if (is_hosts && S_ISDIR(step->mode) &&
            ((step->flags & STEP_MAY_FAIL) || shows_denials(layer, &denials, step_source(step)))) {
            is_watched = true;
            step->flags |= has_reports ? STEP_MUST_REPORT : 0;
        }
    }
    free(denials.items);
    if (!is_watched)
        return false;
    FOR_EACH(step, layer->list.steps)
        if (step->kind == STEP_BIND && S_ISDIR(step->mode) && has_reports)
            step->flags |= STEP_REPORTS;
    FOR_EACH(step, layer->last)
        step->flags |= step->kind == STEP_PROC ? STEP_HANDS_OVER : 0;
    step_list_stage_masks(&layer->list);
    return true;
}

static struct layout finish(struct layer *layer)
{
    struct step_list *list = &layer->list;
    step_list_end_pins(list);
    FOR_EACH(step, layer->put_off)
        step_list_add(list, *step);
    const bool is_watched = prepare_watching(layer);
    kernel_files_add_steps(layer->view, list);
    FOR_EACH(step, layer->last)
        step_list_add(list, *step);

    struct layout layout = {
        .steps = {pool_copy(list->steps.items, list->steps.count * sizeof(struct step)),
                  list->steps.count},
        .covers = {pool_copy(layer->covers.items, layer->covers.count * sizeof(struct cover)),
                   layer->covers.count},
        .written_files = {pool_copy(layer->written_files.items,
                                    layer->written_files.count * sizeof(struct cover)),
                          layer->written_files.count},
        .is_watched = is_watched,
    };
    memcpy(layout.masks, list->masks, sizeof(layout.masks));
    FOR_EACH(step, layout.steps)
        layout.writes_as_another |= step->mapped && !(step->attributes & MOUNT_ATTR_RDONLY);
    free(list->steps.items);
    free(layer->covers.items);
    free(layer->written_files.items);
    free(layer->put_off.items);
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
        const struct mount_point point = take_mount_point(&layer, &next);
        (layer.launch->in_place ? add_in_place_steps : add_mount_steps)(&layer, &point);
    }
    return finish(&layer);
}
