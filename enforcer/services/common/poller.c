/*
 * This file wraps epoll, and compares timeouts. Init and the monitor call it, and neither has
 * privilege.
 */
#include "enforcer/services/common/poller.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

int poller_open(void)
{
    return must(epoll_create1(EPOLL_CLOEXEC), "watch for joiners");
}

bool poller_add(int poller, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
    return epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

void poller_remove(int poller, int descriptor)
{
    (void)epoll_ctl(poller, EPOLL_CTL_DEL, descriptor, NULL);
}

void poller_close(int poller, int descriptor)
{
    poller_remove(poller, descriptor);
    close(descriptor);
}

int poller_next(int poller)
{
    struct epoll_event event;
    return epoll_wait(poller, &event, 1, 0) == 1 ? event.data.fd : -1;
}

int sooner_timeout(int first, int second)
{
    return first < 0 || (second >= 0 && second < first) ? second : first;
}
