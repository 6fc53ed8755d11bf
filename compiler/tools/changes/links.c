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

struct link_walk {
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

/* The target of the link at `walk->at`, on the heap; or NULL for anything else. */
static char *target_here(struct link_walk *walk)
{
    struct item *item = walk->changes == NULL ? NULL : changes_find(walk->changes, walk->at);
    if (item == NULL) {
        CLOSING const int parent = host_open_parent(walk->at);
        return state_content(parent, last_name(walk->at), TYPE_SYMLINK);
    }
    const struct state *after = &item->change.after;
    if (concerns_a_link(item))
        walk->cause = item;
    return after->type == TYPE_SYMLINK && after->content != NULL ? format_text("%s", after->content)
                                                                 : NULL;
}

static void move(struct link_walk *walk, char *to)
{
    free_owned(&walk->at);
    walk->at = to;
}

static bool follow(struct link_walk *walk, const char *target);

/* A name that does not exist counts as a directory, since it may become one. */
static bool step(struct link_walk *walk, const char *name, size_t length)
{
    if (length == 0 || (length == 1 && name[0] == '.'))
        return true;
    if (length == 2 && strncmp(name, "..", 2) == 0) {
        if (strcmp(walk->at, walk->root) == 0)
            return false;
        *strrchr(walk->at, '/') = '\0';
        return true;
    }
    move(walk, format_text("%s/%.*s", walk->at, (int)length, name));
    FREEING char *const target = target_here(walk);
    return target == NULL || follow(walk, target);
}

/* Goes where the link at `walk->at` leads. Returns false once it has left the tree, or loops. */
static bool follow(struct link_walk *walk, const char *target)
{
    if (++walk->links > LINKS_MAX || (target[0] == '/' && !path_within(target, walk->root)))
        return false;
    *strrchr(walk->at, '/') = '\0';
    if (target[0] == '/') {
        move(walk, format_text("%s", walk->root));
        target += strlen(walk->root);
    }
    for (size_t length = 0; *target != '\0'; target += length + (target[length] == '/')) {
        length = strcspn(target, "/");
        if (!step(walk, target, length))
            return false;
    }
    return true;
}

static bool stays_inside(struct link_walk *walk, const char *link)
{
    walk->at = format_text("%s", link);
    FREEING char *const target = target_here(walk);
    const bool stays = target == NULL || follow(walk, target);
    move(walk, NULL);
    return stays;
}

static void check_hosts_link(struct changes *changes, const char *root, const char *link)
{
    struct link_walk after = {.changes = changes, .root = root};
    if (changes_find(changes, link) != NULL || stays_inside(&after, link) || after.cause == NULL ||
        after.cause->refusal != NULL || !stays_inside(&(struct link_walk){.root = root}, link))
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
        struct link_walk walk = {.changes = changes, .root = item->root};
        any = any || concerns_a_link(item);
        if (concerns_a_link(item) && item->refusal == NULL && !stays_inside(&walk, item->path))
            item->refusal = walk.links > LINKS_MAX ? "the link leads through too many links"
                                                   : "the link leaves the tree";
    }
    if (any)
        FOR_EACH(root, changes->roots)
            check_tree(changes, *root);
}
