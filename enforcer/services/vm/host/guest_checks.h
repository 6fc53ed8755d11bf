/*
 * This module decides which frames from the guest make sense, before the bridge acts on any. It
 * makes no system call, and needs no rights.
 */
#pragma once

#include <jansson.h>

#include "enforcer/services/common/packet.h"
#include "enforcer/services/vm/link/link.h"

/* Whether an init behind another kernel could have sent this event. gVisor's are judged so too. */
bool guest_may_report(const struct policy *policy, const struct event *event);

/* Returns NULL, or what is wrong with a frame that the link has handed on. */
const char *guest_frame_check(const struct policy *policy, const struct link *link,
                              const struct frame *frame, const char *payload);

/* Unpacks a checked FRAME_EVENT or FRAME_QUESTION, and marks it as the guest's word. */
void guest_event(const struct frame *frame, const char *payload, struct packet *packet);

/*
 * Makes the approver's request anew from the guest's, so that it holds only the usual fields, only
 * printable text, and the host's own copy of the rule. Returns NULL if the guest's is malformed.
 */
json_t *guest_request(const struct policy *policy, const struct event *question,
                      const struct queue *attachment);
