/*
 * This file moves bytes between a link and its channels. On the host every byte that it reads from
 * the link is hostile: it checks each size against a fixed bound before it keeps anything.
 */
#include "enforcer/services/vm/link/link.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

enum {
    CONGESTED = 256 << 10,
    /* Frames cause answers, so the link is not read while this much waits to be sent on it. */
    STOP_READING_SIZE = 2 * ATTACHMENT_MAX_SIZE,
    BOTH_WAYS = CHANNEL_READS | CHANNEL_WRITES
};

static void queue_add(struct queue *queue, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    if (size > queue->room - queue->start - queue->size) {
        const size_t room = 2 * (queue->size + size);
        uint8_t *larger = allocate(room);
        if (queue->size > 0)
            memcpy(larger, queue->bytes + queue->start, queue->size);
        free(queue->bytes);
        *queue = (struct queue){larger, 0, queue->size, room};
    }
    memcpy(queue->bytes + queue->start + queue->size, bytes, size);
    queue->size += size;
}

static void queue_take(struct queue *queue, size_t size)
{
    queue->size -= size;
    queue->start = queue->size == 0 ? 0 : queue->start + size;
}

static void queue_free(struct queue *queue)
{
    free(queue->bytes);
    *queue = (struct queue){0};
}

void link_send(struct link *link, struct frame frame, const void *payload)
{
    queue_add(&link->outgoing, &frame, sizeof(frame));
    queue_add(&link->outgoing, payload, frame.size);
}

void link_send_attachment(struct link *link, const void *bytes, size_t size)
{
    for (size_t sent = 0; sent < size; sent += FRAME_MAX_SIZE)
        link_send(link,
                  (struct frame){FRAME_PART, .size = (uint32_t)MIN(size - sent, FRAME_MAX_SIZE)},
                  (const uint8_t *)bytes + sent);
}

bool link_is_congested(const struct link *link)
{
    return link->outgoing.size >= CONGESTED;
}

static void tell(struct link *link, enum frame_kind kind, uint32_t id, uint32_t value)
{
    link_send(link, (struct frame){kind, id, .value = (int32_t)value}, NULL);
}

struct link_channel *link_find(const struct link *link, uint32_t id)
{
    FOR_EACH(channel, link->channels)
        if (channel->id == id)
            return channel;
    return NULL;
}

static bool can_peek(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || S_ISREG(status.st_mode));
}

static ssize_t peek(int descriptor, void *bytes, size_t size)
{
    static int copy[2] = {-1, -1};
    const off_t offset = lseek(descriptor, 0, SEEK_CUR);
    if (offset >= 0)
        return pread(descriptor, bytes, size, offset);
    if (copy[0] < 0)
        must(pipe2(copy, O_CLOEXEC), "make a pipe");
    const ssize_t copied = tee(descriptor, copy[1], size, SPLICE_F_NONBLOCK);
    if (copied < 0 && errno == EINVAL) /* it is no pipe */
        return recv(descriptor, bytes, size, MSG_PEEK | MSG_DONTWAIT);
    return copied <= 0 ? copied : read(copy[0], bytes, (size_t)copied);
}

/* Another reader may have taken the bytes meanwhile, and nothing must wait for more. */
static void consume(int descriptor, size_t size)
{
    uint8_t bytes[FRAME_MAX_SIZE];
    if (size > 0 && poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0) > 0)
        (void)!read(descriptor, bytes, MIN(size, sizeof(bytes)));
}

void link_open(struct link *link, uint32_t id, int descriptor, unsigned use)
{
    const bool is_stream = !(id & ID_OF_GUEST) && use != CHANNEL_SOCKET;
    if (descriptor < 0 || (!is_stream && link->channels.count >= LINK_MOST_CHANNELS)) {
        close_owned(&descriptor);
        tell(link, FRAME_END, id, true);
        return;
    }
    /* With room for one page, a pipe is writable exactly when all of it has been read. */
    if (use == CHANNEL_OFFERS)
        (void)fcntl(descriptor, F_SETPIPE_SZ, PIPE_BUF);
    if (use == CHANNEL_PEEKS && !can_peek(descriptor))
        use = CHANNEL_READS;
    const bool may_block = !(fcntl(descriptor, F_GETFL) & O_NONBLOCK);
    *PUSH(link->channels) = (struct link_channel){id, descriptor, use, .may_block = may_block};
}

static bool is_socket(const struct link_channel *channel)
{
    return channel->use & CHANNEL_SOCKET & ~BOTH_WAYS;
}

static void credit(struct link *link, struct link_channel *channel, uint32_t size)
{
    if (size > 0)
        tell(link, FRAME_CREDIT, channel->id, size);
    channel->owed -= size;
}

void link_credit_input(struct link *link, uint32_t id)
{
    struct link_channel *channel = link_find(link, id);
    int unread = 0;
    if (channel != NULL && channel->use == CHANNEL_OFFERS &&
        ioctl(channel->descriptor, FIONREAD, &unread) == 0)
        credit(link, channel, channel->owed - MIN((uint32_t)unread, channel->owed));
}

static bool only_writes(const struct link_channel *channel)
{
    return channel->use == CHANNEL_WRITES || channel->use == CHANNEL_OFFERS;
}

static void stop_writing(struct link_channel *channel)
{
    channel->use &= ~(unsigned)CHANNEL_WRITES;
    queue_free(&channel->pending);
}

static void read_channel(struct link *link, struct link_channel *channel)
{
    uint8_t bytes[FRAME_MAX_SIZE];
    const size_t room = MIN(sizeof(bytes), LINK_WINDOW - channel->uncredited);
    const ssize_t size =
        (channel->use == CHANNEL_PEEKS ? peek : read)(channel->descriptor, bytes, room);
    if (size > 0) {
        link_send(link, (struct frame){FRAME_DATA, channel->id, .size = (uint32_t)size}, bytes);
        channel->uncredited += (uint32_t)size;
        channel->sent += (uint64_t)size;
    } else if (size == 0 || errno != EAGAIN) {
        const bool is_over = size < 0 || channel->was_reset || !is_socket(channel);
        tell(link, FRAME_END, channel->id, is_over);
        channel->use &= ~(unsigned)CHANNEL_READS;
        if (is_over)
            stop_writing(channel);
    }
}

static void refuse_data(struct link *link, struct link_channel *channel)
{
    link_credit_input(link, channel->id);
    tell(link, FRAME_REFUSE, channel->id, 0);
    stop_writing(channel);
}

/* A stream that is shared with the launcher must stay blocking, but has room for PIPE_BUF bytes. */
static void write_channel(struct link *link, struct link_channel *channel)
{
    struct queue *pending = &channel->pending;
    const ssize_t size = write(channel->descriptor, pending->bytes + pending->start,
                               channel->may_block ? MIN(pending->size, PIPE_BUF) : pending->size);
    if (size < 0 && errno != EAGAIN) {
        channel->was_reset |= errno != EPIPE;
        refuse_data(link, channel);
    } else if (size > 0) {
        queue_take(pending, (size_t)size);
        channel->owed += (uint32_t)size;
        if (channel->use != CHANNEL_OFFERS &&
            (pending->size == 0 || channel->owed >= LINK_WINDOW / 4))
            credit(link, channel, channel->owed);
    }
}

static bool wants_to_read(const struct link *link, const struct link_channel *channel)
{
    const uint32_t window = channel->use == CHANNEL_PEEKS ? 1 : LINK_WINDOW;
    return (channel->use & CHANNEL_READS) && channel->uncredited < window &&
           !link_is_congested(link);
}

static bool awaits_room(const struct link_channel *channel)
{
    return channel->pending.size > 0 || (channel->use == CHANNEL_OFFERS && channel->owed > 0);
}

static void move_channel(struct link *link, struct link_channel *channel, int events)
{
    const bool is_broken = events & (POLLERR | POLLHUP | POLLNVAL);
    if (channel->pending.size > 0 && (is_broken || (events & POLLOUT)))
        write_channel(link, channel);
    else if (events == POLLOUT)
        credit(link, channel, channel->owed);
    if (is_broken && (channel->use & CHANNEL_WRITES) &&
        (channel->pending.size > 0 ? !is_socket(channel) : only_writes(channel)))
        refuse_data(link, channel);
    if (wants_to_read(link, channel) && (is_broken || (events & POLLIN)))
        read_channel(link, channel);
}

/* Passes an end on once all data before it is written. Returns false if the channel is done with.
 */
static bool conclude_channel(struct link *link, struct link_channel *channel)
{
    if (channel->has_ended && channel->pending.size == 0) {
        if (is_socket(channel) && channel->was_reset)
            (void)setsockopt(channel->descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                             sizeof(struct linger));
        else if (is_socket(channel) && (channel->use & CHANNEL_WRITES))
            (void)shutdown(channel->descriptor, SHUT_WR);
        credit(link, channel, channel->owed);
        stop_writing(channel);
    }
    if (channel->use & BOTH_WAYS)
        return true;
    close_owned(&channel->descriptor);
    channel->descriptor = -1;
    return channel->uncredited > 0;
}

static void stop_reading(struct link_channel *channel)
{
    channel->use &= ~(unsigned)CHANNEL_READS;
    channel->uncredited = 0;
}

/* A frame may cross the end of its channel on the way, so one for no channel is no fault. */
static const char *take_channel_frame(struct link *link, const struct frame *frame,
                                      const char *payload)
{
    struct link_channel *channel = link_find(link, frame->id);
    if (channel == NULL)
        return NULL;
    if (frame->kind == FRAME_DATA && (channel->use & CHANNEL_WRITES) && !channel->has_ended) {
        if (frame->size > LINK_WINDOW - channel->pending.size - channel->owed)
            return "more data than a channel has room for";
        queue_add(&channel->pending, payload, frame->size);
    } else if (frame->kind == FRAME_CREDIT) {
        const uint32_t size = MIN((uint32_t)frame->value, channel->uncredited);
        channel->uncredited -= size;
        if (channel->use == CHANNEL_PEEKS)
            consume(channel->descriptor, size);
    } else if (frame->kind == FRAME_END) {
        channel->has_ended = true;
        channel->was_reset |= frame->value != 0;
    }
    if (frame->kind == FRAME_REFUSE || (frame->kind == FRAME_END && frame->value != 0))
        stop_reading(channel);
    return NULL;
}

static const char *take_frame(struct link *link, const struct frame *frame, const char *payload)
{
    if (frame->kind < FRAME_PART)
        return take_channel_frame(link, frame, payload);
    if (frame->kind == FRAME_PART) {
        if (frame->size > ATTACHMENT_MAX_SIZE - link->attachment.size)
            return "an attachment that is too long";
        queue_add(&link->attachment, payload, frame->size);
        return NULL;
    }
    const char *fault = link->handle(link->context, frame, payload);
    queue_free(&link->attachment);
    return fault;
}

const char *link_receive(struct link *link, const void *bytes, size_t size)
{
    static _Alignas(uint64_t) char payload[FRAME_MAX_SIZE + 1];
    struct queue *incoming = &link->incoming;
    queue_add(incoming, bytes, size);
    for (struct frame frame; incoming->size >= sizeof(frame);) {
        memcpy(&frame, incoming->bytes + incoming->start, sizeof(frame));
        if (frame.kind >= FRAME_KINDS || frame.size > FRAME_MAX_SIZE)
            return "a frame of an unknown kind or size";
        if (incoming->size - sizeof(frame) < frame.size)
            break;
        memcpy(payload, incoming->bytes + incoming->start + sizeof(frame), frame.size);
        payload[frame.size] = '\0';
        queue_take(incoming, sizeof(frame) + frame.size);
        const char *fault = take_frame(link, &frame, payload);
        if (fault != NULL)
            return fault;
    }
    return NULL;
}

/* A descriptor that is only written to is always watched, to learn that its reader has gone. */
void link_prepare(struct link *link, poll_list *sources)
{
    const int own = (link->outgoing.size < STOP_READING_SIZE ? POLLIN : 0) |
                    (link->outgoing.size > 0 ? POLLOUT : 0);
    *PUSH(*sources) = (struct pollfd){link->descriptor, (short)own, 0};
    FOR_EACH(channel, link->channels) {
        const int events =
            (wants_to_read(link, channel) ? POLLIN : 0) | (awaits_room(channel) ? POLLOUT : 0);
        const bool is_watched = events != 0 || only_writes(channel);
        *PUSH(*sources) = (struct pollfd){is_watched ? channel->descriptor : -1, (short)events, 0};
    }
    link->polled = link->channels.count;
}

static const char *read_link(struct link *link)
{
    static uint8_t bytes[4 * FRAME_MAX_SIZE];
    const ssize_t size = read(link->descriptor, bytes, sizeof(bytes));
    if (size > 0)
        return link_receive(link, bytes, (size_t)size);
    return size < 0 && errno == EAGAIN ? NULL : "";
}

static void write_link(struct link *link)
{
    struct queue *outgoing = &link->outgoing;
    while (outgoing->size > 0) {
        const ssize_t size =
            write(link->descriptor, outgoing->bytes + outgoing->start, outgoing->size);
        if (size <= 0) /* the next read says whether the other side has gone */
            return;
        queue_take(outgoing, (size_t)size);
    }
}

const char *link_move(struct link *link, const struct pollfd *sources)
{
    for (size_t i = 0; i < link->polled; i++)
        move_channel(link, &link->channels.items[i], sources[1 + i].revents);
    const char *fault = sources[0].revents & ~POLLOUT ? read_link(link) : NULL;
    size_t kept = 0;
    FOR_EACH(channel, link->channels)
        if (conclude_channel(link, channel))
            link->channels.items[kept++] = *channel;
    link->channels.count = kept;
    write_link(link);
    return fault;
}

void link_free(struct link *link)
{
    FOR_EACH(channel, link->channels) {
        close_owned(&channel->descriptor);
        queue_free(&channel->pending);
    }
    free(link->channels.items);
    queue_free(&link->incoming);
    queue_free(&link->outgoing);
    queue_free(&link->attachment);
}
