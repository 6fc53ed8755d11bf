/* Fixed-size messages between the enforcer's own processes, each with at most one descriptor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum message_kind {
    MESSAGE_BLOCK,        /* `value` bytes follow, in as many packets as they need */
    MESSAGE_DESCRIPTOR,   /* to the supervisor: a descriptor for the slot `value` of launch.h */
    MESSAGE_SOCKET,       /* a socket for the gate; `value` is its role */
    MESSAGE_READY,        /* the sender's part of the set-up is done */
    MESSAGE_GO,           /* to init: all layers hold. Again, or from the monitor: start clocks */
    MESSAGE_SIGNAL,       /* to init, and from the monitor for it: `value` for the command */
    MESSAGE_SIGNAL_GROUP, /* the same, for its process group */
    MESSAGE_STOPPED,      /* init to supervisor: the command stopped; `value` is 1 if interactive */
    MESSAGE_EXITED,       /* init to supervisor: `value` is the run's status */
    MESSAGE_LIMIT,        /* to supervisor: the limit of kind `value` is spent, so end the run */
    MESSAGE_ASK, /* monitor to supervisor: a file for the approver; back: `value` is 1 for yes */
    MESSAGE_WITHDRAW, /* monitor to supervisor: kill the approver, whose end is answered as ever */
    MESSAGE_USAGE,    /* monitor to supervisor, and on to init: send an EVENT_USAGE */
    MESSAGE_SUSPEND,  /* supervisor to monitor, and back: give the terminal up */
    MESSAGE_RESUME,
    MESSAGE_CHECK,  /* init to supervisor; and back with its `value`, unless memory has run out */
    MESSAGE_FINISH, /* supervisor to monitor: a `struct outcome` follows */
    MESSAGE_COVER,  /* planner to mounter, as core/mounter.c describes; and back with an errno */
};

enum socket_role {
    SOCKET_DNS_UDP,
    SOCKET_DNS_TCP,
    SOCKET_STEERED,
    SOCKET_REDIRECTED,
    SOCKET_INBOUND
};

struct message {
    uint32_t kind;
    int32_t value;
};

void channel_open(int ends[2]);

/* `descriptor` may be -1. Returns false if the other end is gone. */
bool channel_send_bytes(int channel, const void *bytes, size_t size, int descriptor);
bool channel_send(int channel, enum message_kind kind, int32_t value, int descriptor);

/* Returns false at the end. `descriptor` may be NULL; else it gets -1, or one that the caller owns.
 */
bool channel_receive(int channel, struct message *message, int *descriptor);

/*
 * Waits for one message of this kind, and returns its value. If the sender is gone, it has said
 * why, so this process then exits with the status for failure and no message.
 */
int32_t channel_await(int channel, enum message_kind kind);

/*
 * A block is any number of bytes. The receiver gets a copy on its own heap, with a NUL added, which
 * the sender cannot change afterwards. It exits as above if the sender is gone.
 */
void channel_send_block(int channel, const void *bytes, size_t size);
char *channel_await_block(int channel, size_t *size);
