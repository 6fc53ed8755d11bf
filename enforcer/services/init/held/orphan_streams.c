/*
 * This file goes on reading the output of background processes whose joiner has gone. Init calls it
 * with the workload's user and no capability.
 */
#include "enforcer/services/init/held/orphan_streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/poller.h"

struct orphan_streams orphan_streams_open(void)
{
    return (struct orphan_streams){.poller = poller_open()};
}

static struct orphan_stream *find(const struct orphan_streams *orphans, int from)
{
    for (size_t i = 0; i < orphans->streams.count; i++)
        if (orphans->streams.items[i].from == from)
            return &orphans->streams.items[i];
    return NULL;
}

void orphan_streams_add(struct orphan_streams *orphans, int from)
{
    if (fcntl(from, F_SETFL, O_NONBLOCK) < 0 || !poller_add(orphans->poller, from)) {
        notice("cannot keep the output of a background process, which may die of SIGPIPE: %m");
        close_owned(&from);
        return;
    }
    *PUSH(orphans->streams) = (struct orphan_stream){from, -1};
}

/* Only a file: anything else could keep init waiting. */
void orphan_streams_redirect(struct orphan_streams *orphans, int from, int file)
{
    struct orphan_stream *stream = find(orphans, from);
    struct stat status;
    if (stream != NULL && stream->file < 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode))
        stream->file = file;
    else
        close_owned(&file);
}

void orphan_streams_move(struct orphan_streams *orphans)
{
    struct orphan_stream *stream = find(orphans, poller_next(orphans->poller));
    if (stream == NULL)
        return;
    char bytes[16 << 10];
    const ssize_t size = read(stream->from, bytes, sizeof(bytes));
    if (size < 0 && errno == EAGAIN)
        return;
    if (size > 0 && (stream->file < 0 || write_all(stream->file, bytes, (size_t)size) == 0))
        return;
    if (size > 0)
        notice("cannot write the output of a background process, which may die of SIGPIPE: %m");
    poller_close(orphans->poller, stream->from);
    close_owned(&stream->file);
    *stream = orphans->streams.items[--orphans->streams.count];
}
