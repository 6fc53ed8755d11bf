#include "enforcer/services/init/held/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/poller.h"

struct leftovers leftovers_open(void)
{
    return (struct leftovers){.poller = poller_open()};
}

static struct leftover *find(const struct leftovers *leftovers, int from)
{
    for (size_t i = 0; i < leftovers->streams.count; i++)
        if (leftovers->streams.items[i].from == from)
            return &leftovers->streams.items[i];
    return NULL;
}

void leftovers_add(struct leftovers *leftovers, int from)
{
    if (fcntl(from, F_SETFL, O_NONBLOCK) < 0 || !poller_add(leftovers->poller, from)) {
        notice("cannot keep the output of a background process, which may die of SIGPIPE: %m");
        close_owned(&from);
        return;
    }
    *PUSH(leftovers->streams) = (struct leftover){from, -1};
}

/* Only a file: anything else could keep init waiting. */
void leftovers_direct(struct leftovers *leftovers, int from, int file)
{
    struct leftover *stream = find(leftovers, from);
    struct stat status;
    if (stream != NULL && stream->file < 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode))
        stream->file = file;
    else
        close_owned(&file);
}

void leftovers_move(struct leftovers *leftovers)
{
    struct leftover *stream = find(leftovers, poller_next(leftovers->poller));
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
    poller_close(leftovers->poller, stream->from);
    close_owned(&stream->file);
    *stream = leftovers->streams.items[--leftovers->streams.count];
}
