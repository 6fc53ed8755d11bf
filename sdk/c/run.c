/* This file is `ambit_run`, which uses only the library's public functions to reach the command. */
#include <string.h>
#include <sys/param.h>

#include "sdk/c/common.h"

struct feed {
    const char *bytes;
    size_t left;
};

static void keep(struct ambit_buffer *buffer, const char *bytes, size_t size)
{
    if (buffer == NULL)
        return;
    if (buffer->size < buffer->capacity)
        memcpy(buffer->bytes + buffer->size, bytes, MIN(size, buffer->capacity - buffer->size));
    buffer->size += size;
}

/* Writes what fits. If more is left, it then waits for room or for output. */
static int feed_input(struct ambit_call *call, struct feed *feed)
{
    const ssize_t written = ambit_write(call, feed->bytes, feed->left);
    if (written < 0 && errno != EAGAIN)
        return -1;
    feed->bytes += MAX(written, 0);
    feed->left -= (size_t)MAX(written, 0);
    if (feed->left == 0) {
        ambit_end_input(call);
        return 0;
    }
    struct pollfd sources[] = {{ambit_read_descriptor(call), POLLIN, 0},
                               {ambit_write_descriptor(call), POLLOUT, 0}};
    if (sources[0].fd < 0)
        return -1;
    return poll_until(sources, 2, NEVER) < 0 ? set_error(errno, "cannot wait for the command: %m")
                                             : 0;
}

static int collect(struct ambit_call *call, struct feed feed, struct ambit_buffer *output,
                   struct ambit_buffer *errors)
{
    for (;;) {
        char bytes[16 << 10];
        int stream = 0;
        if (feed.left > 0 && feed_input(call, &feed) < 0)
            return -1;
        const ssize_t size =
            ambit_read(call, &stream, bytes, sizeof(bytes), feed.left > 0 ? 0 : -1);
        if (size > 0)
            keep(stream == 1 ? output : errors, bytes, (size_t)size);
        else if (size == 0 || (errno != EAGAIN && errno != EINTR))
            return (int)size;
    }
}

static bool prepare(struct ambit_buffer *buffer)
{
    if (buffer != NULL)
        buffer->size = 0;
    return buffer == NULL || buffer->bytes != NULL || buffer->capacity == 0;
}

struct ambit_call *ambit_run(struct ambit_sandbox *sandbox, const struct ambit_command *command,
                             const void *input, size_t input_size, struct ambit_buffer *output,
                             struct ambit_buffer *errors)
{
    if (command == NULL || (input == NULL && input_size > 0) || !prepare(output) ||
        !prepare(errors)) {
        set_error(EINVAL, "the command, the input or a buffer's bytes are NULL");
        return NULL;
    }
    struct ambit_command fed = *command;
    fed.flags = (fed.flags & ~(unsigned)AMBIT_INPUT) | (input_size > 0 ? AMBIT_INPUT : 0);
    struct ambit_call *call = ambit_start(sandbox, &fed);
    if (call == NULL || collect(call, (struct feed){input, input_size}, output, errors) == 0)
        return call;
    ambit_release(call);
    return NULL;
}
