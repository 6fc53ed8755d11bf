/* This file keeps the nodes of all views in one search tree, by their parent and their name. */
#include "enforcer/services/git/nodes.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

static void *named_nodes;
static uint64_t last_serial;

static int compare_nodes(const void *left, const void *right)
{
    const struct node *a = left;
    const struct node *b = right;
    if (a->parent != b->parent)
        return (uintptr_t)a->parent < (uintptr_t)b->parent ? -1 : 1;
    return strcmp(a->name, b->name);
}

struct node *node_find(struct node *parent, const char *name)
{
    const struct node key = {.parent = parent, .name = (char *)name};
    struct node *const *found = tfind(&key, &named_nodes, compare_nodes);
    return found == NULL ? NULL : *found;
}

static void attach(struct node *node, struct node *parent, const char *name)
{
    node->parent = parent;
    node->name = format_text("%s", name);
    parent->references++;
    if (tsearch(node, &named_nodes, compare_nodes) == NULL)
        fail("out of memory");
}

void node_detach(struct node *node)
{
    if (node == NULL || node->parent == NULL)
        return;
    struct node *parent = node->parent;
    tdelete(node, &named_nodes, compare_nodes);
    free(node->name);
    node->parent = NULL;
    node->name = NULL;
    node_forget(parent, 1);
}

void node_move(struct node *node, struct node *parent, const char *name)
{
    struct node *replaced = node_find(parent, name);
    if (replaced != NULL && replaced == node)
        return;
    node_detach(replaced);
    node_detach(node);
    if (node != NULL)
        attach(node, parent, name);
}

struct node *node_take(struct node *parent, const char *name, const struct stat *status)
{
    struct node *node = node_find(parent, name);
    if (node == NULL || node->type != (status->st_mode & S_IFMT) ||
        (node->handles != NULL && node->inode != status->st_ino)) {
        node = allocate(sizeof(*node));
        node->serial = ++last_serial;
        node->type = status->st_mode & S_IFMT;
        node_move(node, parent, name);
    }
    node->made_here &= node->inode == status->st_ino;
    node->inode = status->st_ino;
    node->references++;
    return node;
}

void node_forget(struct node *node, uint64_t references)
{
    node->references -= references;
    if (node->references > 0)
        return;
    node_detach(node);
    free(node);
}

int node_path(const struct node *node, const char *name, char path[PATH_MAX])
{
    char *start = path + PATH_MAX - 1;
    *start = '\0';
    for (const char *part = name; part != NULL || node != NULL; part = NULL) {
        const bool is_root = part == NULL && node->parent == NULL;
        if (part == NULL) {
            part = node->name;
            node = node->parent;
        }
        if (part == NULL)
            return ENOENT;
        const size_t length = strlen(part);
        if (length + 1 > (size_t)(start - path))
            return ENAMETOOLONG;
        start = memcpy(start - length, part, length);
        if (!is_root)
            *--start = '/';
    }
    memmove(path, start, (size_t)(path + PATH_MAX - start));
    return 0;
}

/* It holds a reference, since the kernel may forget a node before it releases the last file. */
struct handle *handle_open(struct node *node, int file)
{
    struct handle *handle = allocate(sizeof(*handle));
    *handle = (struct handle){.file = file, .next = node->handles};
    node->handles = handle;
    node->references++;
    return handle;
}

void handle_close(struct node *node, struct handle *handle)
{
    struct handle **link = &node->handles;
    while (*link != handle)
        link = &(*link)->next;
    *link = handle->next;
    close(handle->file);
    free(handle);
    node_forget(node, 1);
}
