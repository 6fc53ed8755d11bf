/*
 * This file builds an event's packet and sends it to the monitor. Init sends with it and the
 * monitor receives into it; neither has privilege.
 */
#include "enforcer/services/common/packet.h"

#include <string.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"

static uint64_t sent;

void packet_begin(struct packet *packet, struct event event)
{
    packet->event = event;
    packet->size = 0;
    packet->text[0] = '\0';
}

void packet_add(struct packet *packet, const char *text)
{
    const size_t whole = strlen(text) + 1;
    const size_t room = EVENT_TEXT_MAX - packet->size;
    const size_t kept = whole < room ? whole : room;
    packet->event.count += whole - kept;
    if (kept == 0)
        return;
    memcpy(packet->text + packet->size, text, kept);
    packet->size += kept;
    packet->text[packet->size - 1] = packet->text[packet->size] = '\0';
}

void packet_send(const struct packet *packet, int events)
{
    if (!channel_send_bytes(events, packet, sizeof(packet->event) + packet->size, -1))
        fail("the monitor is gone");
    sent++;
}

uint64_t packets_sent(void)
{
    return sent;
}

void packet_report(int events, struct event event, const char *first, const char *second)
{
    struct packet packet;
    packet_begin(&packet, event);
    packet_add(&packet, first);
    packet_add(&packet, second);
    packet_send(&packet, events);
}
