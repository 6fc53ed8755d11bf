/*
 * This file sends descriptors to a socket, sends that socket after them, and closes everything.
 * Nobody can receive them then, so the kernel's collector of Unix sockets frees them. Recent
 * kernels run that in a thread of their own. On older ones the caller waits, as it would anyway.
 *
 * The thread frees one group after the other, and each counts against its user's quota until then.
 * So only a few runs may be in that queue. Each sends along a lock on one byte of the root
 * directory, and a run that finds no byte free does its own waiting.
 */
#include "enforcer/services/common/release_later.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"
#include "sdk/c/join/fd_packet.h"

enum {
    MOST_WAITING_RUNS = 4
};

/* A directory can have only read locks, which stop nobody. Returns -1 if there is no place. */
static int take_place_in_queue(void)
{
    const int root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (off_t place = 0; root >= 0 && place < MOST_WAITING_RUNS; place++) {
        struct flock holder = {.l_type = F_WRLCK, .l_start = place, .l_len = 1};
        const struct flock own = {.l_type = F_RDLCK, .l_start = place, .l_len = 1};
        if (fcntl(root, F_OFD_GETLK, &holder) == 0 && holder.l_type == F_UNLCK &&
            fcntl(root, F_OFD_SETLK, &own) == 0)
            return root;
    }
    close_owned(&root);
    return -1;
}

/* Unlike `channel_send`, this never ends the run. */
static bool send_descriptor(int socket, int descriptor)
{
    const struct fd_packet packet = {.descriptors = {descriptor}, .count = 1};
    return fd_packet_try_send(socket, &packet, MSG_DONTWAIT) == 0;
}

void release_later(const int *descriptors, size_t count)
{
    int ends[2] = {-1, -1};
    const int place = take_place_in_queue();
    const bool sends = place >= 0 &&
                       socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
                       send_descriptor(ends[0], place) && send_descriptor(ends[0], ends[1]);
    close_owned(&place);
    for (size_t i = 0; i < count; i++) {
        if (sends && descriptors[i] >= 0)
            (void)send_descriptor(ends[0], descriptors[i]);
        close_owned(&descriptors[i]);
    }
    close_owned(&ends[1]);
    close_owned(&ends[0]); /* the release of any socket starts the collector */
}
