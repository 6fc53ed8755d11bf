/*
 * This module sends and receives the messages of sdk/c/join/message.h for the services. A joiner
 * may vanish or stall at any moment, so only a lack of resources fails the process.
 */
#pragma once

#include "sdk/c/join/message.h"

/* These never wait. They return false if the message could not be sent. `descriptor` may be -1. */
bool join_message_send(int channel, enum join_message_kind kind, int32_t value, int32_t extra,
                       int descriptor);
bool join_message_send_texts(int channel, enum join_message_kind kind, const char *line,
                             const char *detail, int descriptor);
void join_message_send_line(int channel, const char *line);

/* The message's texts are valid until the next one is received. */
struct join_message join_message_receive(int channel, bool wait);
