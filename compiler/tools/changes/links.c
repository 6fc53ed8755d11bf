/*
 * This file follows symlinks through a tree as it will be after the changes, to find those that
 * would lead out of it.
 */
#include "compiler/tools/changes/links.h"

#include <fcntl.h>
#include <string.h>

#include "compiler/tools/changes/host_files.h"
#include "enforcer/lib/formats/changes/snapshot.h"

enum {
    LINKS_MAX = 40 /* as in the kernel */
};

struct trip {
    const struct changes *changes; /* NULL to see the host as it is */
    const char *root;
    char *at; /* on the heap, and free of links */
    int links;
    struct item *cause; /* the last changed link that was met */
};

static bool concerns_a_link(const struct item *item)
{
    return !item->excluded &&
           (item->change.before.type == TYPE_SYMLINK || item->change.after.type == TYPE_SYMLINK);
}

/* The target of the link at `trip->at`, on the heap; or NULL for anything else. */
static char *target_here(struct trip *trip)
{
    struct item *item = trip->changes == NULL ? NULL : changes_find(trip->changes, trip->at);
    if (item == NULL) {
        CLOSING const int parent = host_open_parent(trip->at);
        return state_content(parent, last_name(trip->at), TYPE_SYMLINK);
    }
    const struct state *after = &item->change.after;
    if (concerns_a_link(item))
        trip->cause = item;
    return after->type == TYPE_SYMLINK && after->content != NULL ? format_text("%s", after->content)
                                                                 : NULL;
}

static void move(struct trip *trip, char *to)
{
    free_owned(&trip->at);
    trip->at = to;
}

static bool follow(struct trip *trip, const char *target);

/* A name that does not exist counts as a directory, since it may become one. */
static bool step(struct trip *trip, const char *name, size_t length)
{
    if (length == 0 || (length == 1 && name[0] == '.'))
        return true;
    if (length == 2 && strncmp(name, "..", 2) == 0) {
        if (strcmp(trip->at, trip->root) == 0)
            return false;
        *strrchr(trip->at, '/') = '\0';
        return true;
    }
    move(trip, format_text("%s/%.*s", trip->at, (int)length, name));
    FREEING char *const target = target_here(trip);
    return target == NULL || follow(trip, target);
}

/* Goes where the link at `trip->at` leads. Returns false once it has left the tree, or loops. */
static bool follow(struct trip *trip, const char *target)
{
    if (++trip->links > LINKS_MAX || (target[0] == '/' && !path_within(target, trip->root)))
        return false;
    *strrchr(trip->at, '/') = '\0';
    if (target[0] == '/') {
        move(trip, format_text("%s", trip->root));
        target += strlen(trip->root);
    }
    for (size_t length = 0; *target != '\0'; target += length + (target[length] == '/')) {
        length = strcspn(target, "/");
        if (!step(trip, target, length))
            return false;
    }
    return true;
}

static bool stays_inside(struct trip *trip, const char *link)
{
    trip->at = format_text("%s", link);
    FREEING char *const target = target_here(trip);
    const bool stays = target == NULL || follow(trip, target);
    move(trip, NULL);
    return stays;
}

static void check_hosts_link(struct changes *changes, const char *root, const char *link)
{
    struct trip after = {.changes = changes, .root = root};
    if (changes_find(changes, link) != NULL || stays_inside(&after, link) || after.cause == NULL ||
        after.cause->refusal != NULL || !stays_inside(&(struct trip){.root = root}, link))
        return;
    after.cause->refusal =
        arena_format(changes->arena, "it makes the host's link %s leave the tree", link);
}

static void check_hosts_links(struct changes *changes, const char *root, const char *path,
                              const struct node *directory)
{
    FOR_EACH(node, directory->children) {
        FREEING char *const inner = format_text("%s/%s", path, node->name);
        if (S_ISLNK(node->mode))
            check_hosts_link(changes, root, inner);
        check_hosts_links(changes, root, inner, node);
    }
}

static void check_tree(struct changes *changes, const char *root)
{
    FREEING char *const inside = format_text("%s/", root);
    CLOSING const int directory = host_open_parent(inside);
    struct node tree = snapshot_take(directory);
    check_hosts_links(changes, root, root, &tree);
    snapshot_free(&tree);
}

void links_check(struct changes *changes)
{
    bool any = false;
    FOR_EACH(item, changes->items) {
        struct trip trip = {.changes = changes, .root = item->root};
        any = any || concerns_a_link(item);
        if (concerns_a_link(item) && item->refusal == NULL && !stays_inside(&trip, item->path))
            item->refusal = trip.links > LINKS_MAX ? "the link leads through too many links"
                                                   : "the link leaves the tree";
    }
    if (any)
        FOR_EACH(root, changes->roots)
            check_tree(changes, *root);
}
