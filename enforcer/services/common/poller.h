/*
 * A poller is a changing set of descriptors, seen as one that is readable when any of them is. Init
 * and the monitor call it, and neither has privilege.
 */
#pragma once

#include <stdbool.h>

int poller_open(void);
bool poller_add(int poller, int descriptor);
void poller_remove(int poller, int descriptor);
/* Closing alone would not do, while a child that was just forked has a copy. */
void poller_close(int poller, int descriptor);

/* A descriptor that is ready, or -1. They take turns. */
int poller_next(int poller);

/* The shorter of two timeouts for `poll`, where -1 stands for ever. */
int sooner_timeout(int first, int second);
