/* This file serves the channel to the process that holds the sandbox through libambit. */
#include "enforcer/services/monitor/owner_link.h"

#include <inttypes.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/printable.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/labels.h"
#include "sdk/c/join/owner.h"

struct owner_link owner_link_open(struct questions *questions, struct run_status *status,
                                  int control)
{
    const struct launch *launch = questions->launch;
    struct owner_link link = {launch->descriptors[SLOT_OWNER], control,
                              launch->options.owner != NULL, questions, status};
    if (!owner_has_flag(launch->options.owner, AMBIT_WARM))
        owner_link_start_clocks(&link);
    if (link.channel >= 0)
        join_message_send_texts(link.channel, OWNER_READY, AMBIT_VERSION, NULL, -1);
    return link;
}

void owner_link_start_clocks(struct owner_link *link)
{
    if (!link->is_warm)
        return;
    link->is_warm = false;
    link->questions->audit->began_ms = now_ms();
    run_status_start_clocks(link->status);
    channel_send(link->control, MESSAGE_GO, 0, -1);
}

/* Records the hand-out, with the labels in `file` unless that is -1. Returns NULL, or the fault. */
static char *record_hand_out(const struct owner_link *link, int file)
{
    const struct options *options = &link->questions->launch->options;
    char bytes[OWNER_LABELS_SIZE + 1] = "";
    const ssize_t size = file < 0 ? 0 : pread(file, bytes, OWNER_LABELS_SIZE, 0);
    if (size < 0)
        return format_text("cannot read the labels: %m");
    if (size > 0 && options->audit == NULL)
        return format_text("a label goes into each record of the audit log, so it needs --audit");
    word_list labels = {0};
    FOR_EACH(label, options->labels)
        *PUSH(labels) = *label;
    for (const char *label = bytes; label < bytes + size; label += strlen(label) + 1)
        *PUSH(labels) = label;
    char *fault = NULL;
    FREEING char *const json = labels_to_json(labels, &fault);
    free(labels.items);
    if (json != NULL)
        audit_hand_out(link->questions->audit, size > 0 ? json : NULL);
    return fault;
}

static void hand_out(struct owner_link *link, int labels)
{
    FREEING char *const fault = link->is_warm ? record_hand_out(link, labels)
                                              : format_text("the sandbox has been used already");
    char safe[JOIN_PACKET_SIZE];
    join_message_send_texts(link->channel, OWNER_HAND_OUT,
                            fault == NULL ? "" : printable(fault, safe, sizeof(safe)), NULL, -1);
    if (fault == NULL)
        owner_link_start_clocks(link);
}

void owner_link_serve(struct owner_link *link)
{
    static const enum reply replies[] = {
        [AMBIT_NO] = REPLY_NO, [AMBIT_ONCE] = REPLY_ONCE, [AMBIT_FOR_RUN] = REPLY_FOR_RUN};
    const struct join_message message = join_message_receive(link->channel, false);
    if (message.kind == OWNER_HAND_OUT)
        hand_out(link, message.descriptor);
    else if (message.kind == OWNER_ANSWER && (uint32_t)message.value < COUNT_OF(replies))
        (void)questions_answer(link->questions, strtoull(message.line, NULL, 10),
                               replies[message.value], ANSWERED_BY_OWNER);
    else if (message.kind != JOIN_NOTHING)
        link->channel = -1; /* the supervisor sees that too, and ends the run */
    close_owned(&message.descriptor);
}

/* An owner that reads no questions loses those that do not fit, and they time out. */
bool owner_link_ask(const struct owner_link *link, const struct question *question)
{
    if (link->channel < 0 || !owner_has_flag(link->questions->launch->options.owner, AMBIT_ASK))
        return false;
    CLOSING const int request = questions_write_request(link->questions, question);
    FREEING char *const id = format_text("%" PRIu64, question->id);
    join_message_send_texts(link->channel, OWNER_QUESTION, id, NULL, request);
    return true;
}
