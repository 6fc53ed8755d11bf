/*
 * This file works out the next piece of a read or a write that a signal cut short. Init calls it
 * with the workload's user and no capability.
 */
#include "enforcer/services/init/intercept/partial_io.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "enforcer/lib/host/caller.h"

enum {
    MOST_PIECES = 1024, /* the kernel's UIO_MAXIOV */
    MEMORY_DEVICES = 1,
    DEV_ZERO = 5,
    DEV_RANDOM = 8,
    DEV_URANDOM = 9
};

static struct iovec rest_of_buffer(uint64_t address, uint64_t size, uint64_t done)
{
    return done < size ? (struct iovec){(void *)(address + done), size - done} : (struct iovec){0};
}

/* The bytes that come after the first `done`, as far as they lie side by side. */
static struct iovec rest_of_vector(pid_t thread, uint64_t address, uint64_t count, uint64_t done)
{
    struct iovec pieces[MOST_PIECES];
    if (count > MOST_PIECES || !caller_read(thread, address, pieces, count * sizeof(*pieces)))
        return (struct iovec){0};
    for (size_t i = 0; i < count; done -= pieces[i++].iov_len)
        if (done < pieces[i].iov_len)
            return rest_of_buffer((uintptr_t)pieces[i].iov_base, pieces[i].iov_len, done);
    return (struct iovec){0};
}

/* A receiver of control messages is left alone, since the rest may come with some of its own. */
static struct iovec rest_of_message(pid_t thread, const struct seccomp_data *made, uint64_t done)
{
    struct msghdr message;
    if (!caller_read(thread, made->args[1], &message, sizeof(message)) ||
        (made->nr == SYS_recvmsg && message.msg_control != NULL))
        return (struct iovec){0};
    return rest_of_vector(thread, (uintptr_t)message.msg_iov, message.msg_iovlen, done);
}

static size_t set_next_call(struct seccomp_data *next, int number, struct iovec piece)
{
    next->nr = number;
    next->args[1] = (uintptr_t)piece.iov_base;
    next->args[2] = piece.iov_len;
    return piece.iov_len;
}

static size_t next_on_socket(pid_t thread, const struct seccomp_data *made, uint64_t done,
                             struct seccomp_data *next)
{
    const bool is_message = made->nr == SYS_sendmsg || made->nr == SYS_recvmsg;
    const bool sends = made->nr == SYS_sendmsg || made->nr == SYS_sendto;
    const unsigned flags = (unsigned)(is_message ? made->args[2] : made->args[3]);
    if (!sends && (flags & ~(unsigned)(MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)) != MSG_WAITALL)
        return 0;
    next->args[3] = flags & ~(unsigned)MSG_FASTOPEN;
    next->args[4] = next->args[5] = 0;
    return set_next_call(next, sends ? SYS_sendto : SYS_recvfrom,
                         is_message ? rest_of_message(thread, made, done)
                                    : rest_of_buffer(made->args[1], made->args[2], done));
}

size_t partial_io_next(pid_t thread, const struct seccomp_data *made, uint64_t done,
                       struct seccomp_data *next)
{
    *next = *made;
    switch (made->nr) {
    case SYS_read:
    case SYS_write:
        return set_next_call(next, made->nr, rest_of_buffer(made->args[1], made->args[2], done));
    case SYS_pwritev2:
        /* With no offset and no flag it is `writev`, and only so can it go to a pipe. */
        if ((long long)made->args[3] != -1 || (int)made->args[5] != 0)
            return 0;
        return set_next_call(next, SYS_write,
                             rest_of_vector(thread, made->args[1], made->args[2], done));
    case SYS_writev:
        return set_next_call(next, SYS_write,
                             rest_of_vector(thread, made->args[1], made->args[2], done));
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_recvfrom:
    case SYS_recvmsg:
        return next_on_socket(thread, made, done, next);
    case SYS_sendfile: /* The kernel has advanced the offset. */
        return next->args[3] = done < made->args[3] ? made->args[3] - done : 0;
    default:
        return 0;
    }
}

/* An error or urgent data ends a read early too, and the thread must meet it at its next call. */
static bool is_plain_stream(pid_t thread, int descriptor)
{
    CLOSING const int socket = caller_descriptor(thread, descriptor);
    int type = 0;
    socklen_t size = sizeof(type);
    struct pollfd state = {.fd = socket, .events = POLLPRI};
    return getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM &&
           poll(&state, 1, 0) >= 0 && !(state.revents & (POLLERR | POLLPRI));
}

static bool is_endless_device(pid_t thread, int descriptor)
{
    FREEING char *const path = format_text("/proc/%d/fd/%d", thread, descriptor);
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISCHR(status.st_mode) ||
        major(status.st_rdev) != MEMORY_DEVICES)
        return false;
    const unsigned device = minor(status.st_rdev);
    return device == DEV_ZERO || device == DEV_RANDOM || device == DEV_URANDOM;
}

bool partial_io_is_whole(pid_t thread, const struct seccomp_data *made)
{
    if (made->nr == SYS_read)
        return is_endless_device(thread, (int)made->args[0]);
    if (made->nr == SYS_recvfrom || made->nr == SYS_recvmsg || made->nr == SYS_sendfile)
        return is_plain_stream(thread, (int)made->args[0]);
    return true;
}
