/*
 * This file merges, times, answers and records questions, and has the approver asked about one at a
 * time. The monitor calls it, without privilege.
 */
#include "enforcer/services/monitor/questions.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/poller.h"
#include "enforcer/services/common/suggest.h"
#include "sdk/c/join/owner.h"

/* The gate may withdraw its questions and ask as many again before the monitor hears of either. */
enum {
    MOST_WAITING = 3 * MOST_QUESTIONS
};

struct questions questions_open(const struct launch *launch, struct audit *audit, int control,
                                bool is_listed)
{
    return (struct questions){.launch = launch,
                              .audit = audit,
                              .control = control,
                              .poller = poller_open(),
                              .is_listed = is_listed};
}

static bool is_guard(const struct questions *questions, const struct question *question)
{
    FOR_EACH(guard, questions->launch->bundle.policy.guards)
        if (guard->origin == question->report.event.origin)
            return true;
    return false;
}

/* A rule is about a file, and a guard about one command line. The gate remembers for itself. */
static char *subject_of(const struct questions *questions, const struct question *question)
{
    const struct report *report = &question->report;
    if (report->event.kind != EVENT_RUN)
        return NULL;
    if (!is_guard(questions, question))
        return format_text("%s", report->text);
    if (report->event.count > 0)
        return NULL; /* some of the arguments are missing */
    json_t *words = record_words(report, report->text);
    json_array_append_new(words, json_text(question->directory));
    char *subject = json_dumps(words, JSON_COMPACT);
    json_decref(words);
    return subject;
}

static struct question question_from(const struct questions *questions, const struct report *report)
{
    const struct options *options = &questions->launch->options;
    struct question question = {.report = *report, .asked_ms = now_ms()};
    const char *text = report->text;
    if (report->event.kind == EVENT_RUN) {
        question.directory = format_text("%s", text);
        text = report_next(report, text);
    }
    question.report.size = report->size - (size_t)(text - report->text);
    question.report.text = memcpy(allocate(question.report.size + 1), text, question.report.size);
    question.subject = subject_of(questions, &question);
    /* An approver of guards has always had as long as it likes. */
    const bool is_timed = options->ask_timeout != NULL || options->approver == NULL ||
                          !is_guard(questions, &question);
    question.deadline_ms = is_timed ? question.asked_ms + question_timeout_ms(options) : INT64_MAX;
    return question;
}

static void reply_and_free(const struct question *question, enum reply reply)
{
    (void)send(question->reply, &(uint8_t){reply}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    close_owned(&question->reply);
    close_owned(&question->request);
    free((char *)question->report.text);
    free(question->directory);
    free(question->subject);
}

static bool is_granted(const struct questions *questions, const struct question *question)
{
    FOR_EACH(subject, questions->granted)
        if (question->subject != NULL && strcmp(*subject, question->subject) == 0)
            return true;
    return false;
}

/* Only starts of one command line in one directory. A guard asks about each start. */
static const struct question *find_alike(const struct questions *questions,
                                         const struct question *question)
{
    const struct report *report = &question->report;
    if (question->directory == NULL || report->event.count > 0 || is_guard(questions, question))
        return NULL;
    FOR_EACH(other, questions->waiting)
        if (other->directory != NULL && other->report.event.origin == report->event.origin &&
            other->report.event.count == 0 && other->report.size == report->size &&
            memcmp(other->report.text, report->text, report->size) == 0 &&
            strcmp(other->directory, question->directory) == 0)
            return other;
    return NULL;
}

static const struct question *find_id(const struct questions *questions, uint64_t id)
{
    FOR_EACH(question, questions->waiting)
        if (question->id == id)
            return question;
    return NULL;
}

const struct question *questions_add(struct questions *questions, const struct report *report,
                                     int reply, int request)
{
    struct question question = question_from(questions, report);
    question.reply = reply;
    question.request = request;
    const struct options *options = &questions->launch->options;
    const bool can_be_answered = questions->is_listed || options->approver != NULL ||
                                 owner_has_flag(options->owner, AMBIT_ASK);
    const bool granted = is_granted(questions, &question);
    if (granted || !can_be_answered || questions->waiting.count == MOST_WAITING ||
        (report->event.kind == EVENT_RUN && request < 0) || !poller_add(questions->poller, reply)) {
        reply_and_free(&question, granted ? REPLY_FOR_RUN : REPLY_NONE);
        return NULL;
    }
    const struct question *alike = find_alike(questions, &question);
    question.id = alike != NULL ? alike->id : ++questions->last_id;
    if (alike != NULL)
        question.deadline_ms = alike->deadline_ms;
    else if (run_is_attended(questions->launch))
        audit_question(questions->audit, &question.report, question.id);
    *PUSH(questions->waiting) = question;
    return alike != NULL ? NULL : &questions->waiting.items[questions->waiting.count - 1];
}

static void settle(struct questions *questions, size_t index, enum reply reply, const char *by)
{
    const struct question question = questions->waiting.items[index];
    struct question *place = &questions->waiting.items[index];
    memmove(place, place + 1, (--questions->waiting.count - index) * sizeof(*place));
    const bool is_last = find_id(questions, question.id) == NULL;
    if (is_last && run_is_attended(questions->launch))
        audit_answer(questions->audit, &question.report, question.id, reply_name(reply), by);
    if (is_last && question.id == questions->with_approver)
        channel_send(questions->control, MESSAGE_WITHDRAW, 0, -1);
    poller_remove(questions->poller, question.reply);
    reply_and_free(&question, reply);
}

bool questions_answer(struct questions *questions, uint64_t id, enum reply reply, const char *by)
{
    const struct question *answered = find_id(questions, id);
    if (answered == NULL)
        return false;
    if (reply == REPLY_FOR_RUN && answered->subject != NULL)
        *PUSH(questions->granted) = format_text("%s", answered->subject);
    for (size_t i = questions->waiting.count; i-- > 0;)
        if (questions->waiting.items[i].id == id ||
            (reply == REPLY_FOR_RUN && is_granted(questions, &questions->waiting.items[i])))
            settle(questions, i, reply, by);
    return true;
}

void questions_drop_withdrawn(struct questions *questions)
{
    const int gone = poller_next(questions->poller);
    for (size_t i = questions->waiting.count; i-- > 0;)
        if (questions->waiting.items[i].reply == gone)
            settle(questions, i, REPLY_NONE, NULL);
}

int questions_expire(struct questions *questions)
{
    const int64_t now = questions->waiting.count > 0 ? now_ms() : 0;
    int timeout = -1;
    for (size_t i = questions->waiting.count; i-- > 0;) {
        const int64_t left = questions->waiting.items[i].deadline_ms - now;
        if (left <= 0)
            settle(questions, i, REPLY_TIMEOUT, NULL);
        else
            timeout = sooner_timeout(timeout, (int)MIN(left, INT_MAX));
    }
    return timeout;
}

void questions_close(struct questions *questions)
{
    questions->with_approver = 0; /* the supervisor has ended it */
    while (questions->waiting.count > 0)
        settle(questions, 0, REPLY_NONE, NULL);
}

/* A denial takes no options, and there is none for a single request. */
static json_t *denial_like(const struct question *question, const char *grant)
{
    if (grant == NULL || question->report.event.kind == EVENT_REQUEST)
        return NULL;
    FREEING char *const request = suggest_request(&question->report);
    return json_sprintf("deny %s", question->report.event.kind == EVENT_RUN ? grant : request);
}

static json_t *question_json(const struct questions *questions, const struct question *question)
{
    const struct launch *launch = questions->launch;
    const bool guard = is_guard(questions, question);
    const char *obstacle = NULL;
    FREEING char *const rule = guard ? NULL : suggest_rule(launch, &question->report, &obstacle);
    json_t *record = record_event(&launch->bundle, &question->report);
    const char *kind = guard ? "guard" : json_string_value(json_object_get(record, "event"));
    const int64_t now = now_ms();
    json_t *json = json_pack(
        "{s:I, s:s, s:o*, s:o?, s:o?, s:I, s:o?}", "id", (json_int_t)question->id, "kind", kind,
        "directory", question->directory == NULL ? NULL : json_text(question->directory),
        "allow_rule", rule == NULL ? NULL : json_string(rule), "deny_rule",
        denial_like(question, rule), "age_ms", (json_int_t)(now - question->asked_ms), "left_ms",
        question->deadline_ms == INT64_MAX ? NULL
                                           : json_integer(MAX(question->deadline_ms - now, 0)));
    json_object_del(record, "event");
    json_object_del(record, "verdict");
    json_object_update_new(json, record);
    return json;
}

json_t *questions_json(const struct questions *questions)
{
    json_t *list = json_array();
    FOR_EACH(question, questions->waiting)
        if (find_id(questions, question->id) == question)
            json_array_append_new(list, question_json(questions, question));
    return list;
}

bool questions_need_approver(const struct questions *questions)
{
    return questions->launch->options.approver != NULL && questions->with_approver == 0 &&
           questions->waiting.count > 0;
}

/* Init's file has all the arguments, which the event may not. */
int questions_write_request(const struct questions *questions, const struct question *question)
{
    json_t *request = question_json(questions, question);
    json_object_set_new(request, "run", json_string(questions->launch->name));
    if (question->request >= 0) {
        size_t size = 0;
        FREEING char *const text = read_all(question->request, BUNDLE_MAX_SIZE, &size);
        must(lseek(question->request, 0, SEEK_SET), "read a question of init's");
        json_t *whole = text == NULL ? NULL : json_loadb(text, size, 0, NULL);
        if (json_object_update_new(request, whole) < 0)
            fail("cannot read a question of init's");
        json_object_del(request, "omitted_bytes");
    }
    return must(json_as_file(request), "write the approver's request");
}

/* About a guard, it gets init's file as it is: approvers rely on exactly those fields. */
void questions_start_approver(struct questions *questions)
{
    const struct question *question = &questions->waiting.items[0];
    CLOSING const int made =
        is_guard(questions, question) ? -1 : questions_write_request(questions, question);
    questions->with_approver = question->id;
    channel_send(questions->control, MESSAGE_ASK, 0, made >= 0 ? made : question->request);
}

/* Ids are never used again, so the end of an approver whose question has gone answers nothing. */
void questions_approver_ended(struct questions *questions, bool agreed)
{
    const uint64_t id = questions->with_approver;
    questions->with_approver = 0;
    (void)questions_answer(questions, id, agreed ? REPLY_ONCE : REPLY_NO, ANSWERED_BY_APPROVER);
}
