/*
 * This module lays an event and its strings out as they are sent to the monitor. Init sends with it
 * and the monitor receives into it; neither has privilege.
 */
#pragma once

#include "enforcer/lib/formats/event.h"

struct packet {
    struct event event;
    char text[EVENT_TEXT_MAX + 1];
    size_t size; /* of the text */
};

void packet_begin(struct packet *packet, struct event event);
/* Bytes that do not fit are counted in `event.count`. */
void packet_add(struct packet *packet, const char *text);

/* These wait while the monitor is behind, and fail if it is gone. */
void packet_send(const struct packet *packet, int events);
void packet_report(int events, struct event event, const char *first, const char *second);
/* How many this process has sent. */
uint64_t packets_sent(void);
