/* This file collects an export's files, and writes them into a new directory, all or none. */
#include "compiler/tools/export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/file_io.h"
#include "enforcer/lib/base/system.h"

void output_add(struct output *output, struct output_node node)
{
    *APPEND(output->arena, output->nodes) = node;
}

void output_add_text(struct output *output, const char *path, const char *text)
{
    output_add(output, (struct output_node){path, S_IFREG | 0644, text, strlen(text), false});
}

static int make_node(const char *path, const struct output_node *node)
{
    if (S_ISLNK(node->mode))
        return symlink(node->bytes, path);
    if (S_ISDIR(node->mode))
        return mkdir(path, node->mode & 07777) < 0 && errno != EEXIST ? -1 : 0;
    if (!S_ISREG(node->mode))
        return mknod(path, node->mode, 0);
    CLOSING const int file =
        open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, node->mode & 07777);
    return file < 0 ? -1 : write_all(file, node->bytes, node->size);
}

const char *output_write(const struct output *output, const char *directory, uid_t owner,
                         gid_t group)
{
    /* It is private, since a configuration may hold the values of variables. */
    if (mkdir(directory, 0700) < 0)
        return strerror(errno);

    const mode_t callers_mask = umask(0);
    const char *fault = NULL;
    text_list made = {0};
    for (size_t i = 0; i < output->nodes.count && fault == NULL; i++) {
        const struct output_node *node = &output->nodes.items[i];
        const char *path = arena_format(output->arena, "%s/%s", directory, node->path);
        *APPEND(output->arena, made) = path;
        if (make_node(path, node) < 0 || (node->given && lchown(path, owner, group) < 0))
            fault = arena_format(output->arena, "%s: %s", node->path, strerror(errno));
    }
    umask(callers_mask);
    if (fault == NULL)
        return NULL;

    while (made.count > 0)
        (void)remove(made.items[--made.count]);
    (void)rmdir(directory);
    return fault;
}
