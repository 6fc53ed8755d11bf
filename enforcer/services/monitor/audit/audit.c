/*
 * This file conceals, counts and records each event, between the start record and the exit record.
 * The monitor calls it, without privilege.
 */
#include "enforcer/services/monitor/audit/audit.h"

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/packet.h"

enum {
    COMMON_MEMBERS_SIZE = 144 /* of `time`, `run`, `seq` and `hash` in a line */
};

static json_t *start_of(const struct audit *audit)
{
    struct packet packet;
    packet_begin(&packet, (struct event){0});
    for (char *const *word = audit->launch->options.command; *word != NULL; word++)
        packet_add(&packet, *word);
    struct report command = {packet.event, packet.text, packet.size, NULL};
    FREEING char *const concealed = secrets_conceal(&audit->secrets, &command);
    (void)concealed;
    return record_start(audit->launch, &command);
}

void audit_begin(struct audit *audit, const struct launch *launch, int file)
{
    audit->writer.file = file;
    if (file < 0)
        return;
    audit->launch = launch;
    audit->secrets = secrets_collect(launch);
    audit->began_ms = now_ms();
    audit->writer.added_bytes = COMMON_MEMBERS_SIZE;
    FOR_EACH(label, launch->options.labels)
        audit->writer.added_bytes += strlen(*label) + strlen("\"\"\"\",");
    log_writer_open(&audit->writer, file, start_of(audit));
}

void audit_hand_out(struct audit *audit, const char *labels)
{
    if (audit->writer.file < 0)
        return;
    if (labels != NULL)
        log_writer_label(&audit->writer, labels);
    log_writer_add(&audit->writer, json_pack("{s:s, s:I}", "event", "handed_out", "waited_ms",
                                             (json_int_t)(now_ms() - audit->began_ms)));
}

static json_t *concealed_record(const struct audit *audit, const struct report *report)
{
    struct report safe = *report;
    FREEING char *const concealed = secrets_conceal(&audit->secrets, &safe);
    (void)concealed;
    return record_event(&audit->launch->bundle, &safe);
}

void audit_event(struct audit *audit, const struct report *report)
{
    if (audit->writer.file < 0)
        return;
    const struct event *event = &report->event;
    audit->totals.sent += event->sent;
    audit->totals.received += event->received;
    log_throttle_add(&audit->throttle, &audit->writer, event->kind, is_refusal(event),
                     concealed_record(audit, report));
}

/* The workload can ask as often as it can be refused, so questions have that allowance. */
void audit_question(struct audit *audit, const struct report *report, uint64_t id)
{
    if (audit->writer.file < 0)
        return;
    json_t *record = concealed_record(audit, report);
    json_object_set_new(record, "question", json_integer((json_int_t)id));
    log_throttle_add(&audit->throttle, &audit->writer, report->event.kind, true, record);
}

/* What a person has answered is never merged. */
void audit_answer(struct audit *audit, const struct report *report, uint64_t id, const char *answer,
                  const char *by)
{
    if (audit->writer.file < 0)
        return;
    json_t *record = concealed_record(audit, report);
    json_object_update_new(record, json_pack("{s:s, s:I, s:s, s:s?}", "event", "answer", "question",
                                             (json_int_t)id, "answer", answer, "by", by));
    json_object_del(record, "verdict");
    if (by != NULL && strcmp(by, ANSWERED_BY_APPROVER) != 0 && strcmp(by, ANSWERED_BY_OWNER) != 0)
        log_writer_add(&audit->writer, record);
    else
        log_throttle_add(&audit->throttle, &audit->writer, report->event.kind, true, record);
}

int audit_flush(struct audit *audit)
{
    if (audit->writer.file < 0)
        return -1;
    const int64_t wait = audit->throttle.due_ms - now_ms();
    if (audit->throttle.due_ms != 0 && wait <= 0)
        log_throttle_release(&audit->throttle, &audit->writer);
    log_writer_flush(&audit->writer);
    return audit->throttle.due_ms == 0 ? -1 : (int)wait;
}

static void add_limits_hit(struct audit *audit, const struct outcome *outcome)
{
    const struct policy *policy = &audit->launch->bundle.policy;
    if (outcome->refused_forks > 0) {
        json_t *record = record_limit(policy, LIMIT_PROCESSES);
        json_object_set_new(record, "count", json_integer(outcome->refused_forks));
        log_writer_add(&audit->writer, record);
    }
    if (outcome->limit >= 0)
        log_writer_add(&audit->writer, record_limit(policy, outcome->limit));
    else if (outcome->status == STATUS_SIGNAL + SIGXFSZ &&
             policy_limit(policy, LIMIT_FILE_SIZE) != NULL)
        log_writer_add(&audit->writer, record_limit(policy, LIMIT_FILE_SIZE));
}

void audit_close(struct audit *audit, const struct outcome *outcome, uint64_t output)
{
    if (audit->writer.file < 0)
        return;
    audit->totals.wall_ms = now_ms() - audit->began_ms;
    audit->totals.output = output;
    log_throttle_release(&audit->throttle, &audit->writer);
    if (outcome != NULL)
        add_limits_hit(audit, outcome);
    log_writer_add(&audit->writer, record_exit(audit->launch, outcome, &audit->totals));
    log_writer_close(&audit->writer);
}
