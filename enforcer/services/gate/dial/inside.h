/*
 * This module asks init for sockets in the sandbox's network namespace. It runs in the gate, which
 * has no privilege.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct socket_request {
    TAILQ_ENTRY(socket_request) link;
    bool pending;
    uint8_t family;
    /* Called later from the loop, with a socket that it then owns, or -1. */
    void (*done)(struct socket_request *request, int socket);
};

/* `gone` is called once, when the sandbox has ended. */
void inside_start(int channel, void (*gone)(void));

/* Returns false if the sandbox has ended. */
bool inside_request(struct socket_request *request);
/* Does nothing unless the request is pending. */
void inside_cancel(struct socket_request *request);
