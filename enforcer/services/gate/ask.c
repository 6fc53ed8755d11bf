/*
 * This file merges like questions, sends them to the monitor, and passes its replies on. It runs in
 * the gate, which has no privilege.
 */
#include "enforcer/services/gate/ask.h"

#include <arpa/inet.h>
#include <ev.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/formats/question.h"
#include "enforcer/services/gate/gate.h"
#include "enforcer/services/gate/send_events.h"

struct question {
    LIST_ENTRY(question) link;
    char *subject;
    origin_id origin;
    ev_io reply; /* stopped once the reply has come */
    TAILQ_HEAD(, waiter) waiters;
};

static LIST_HEAD(, question) open_questions;
static size_t open_count;
static LIST(char *) granted_subjects;
static bool is_over;

static char *subject_of(const struct event *event, const char *const *strings)
{
    char address[INET6_ADDRSTRLEN];
    char *subject =
        format_text("%u %s %u", event->kind,
                    address_format(&event->address, address, sizeof(address)), event->port);
    for (; *strings != NULL; strings++) {
        FREEING char *const before = subject;
        subject = format_text("%s %s", before, *strings);
    }
    return subject;
}

static struct ruling ruling_for(enum reply reply, origin_id origin)
{
    static const char *const details[REPLIES] = {
        [REPLY_NONE] = "it needs a person's yes, and got no answer",
        [REPLY_TIMEOUT] = "it needs a person's yes, and nobody answered in time",
        [REPLY_NO] = "it needs a person's yes, and the answer was no",
    };
    return (struct ruling){reply_cause(reply), origin, details[reply]};
}

/* A waiter's callback may ask again, so the question is closed before any of them runs. */
static void conclude(struct question *question, enum reply reply)
{
    ev_io_stop(EV_DEFAULT, &question->reply);
    close(question->reply.fd);
    LIST_REMOVE(question, link);
    open_count--;
    if (reply == REPLY_FOR_RUN)
        *PUSH(granted_subjects) = question->subject;
    else
        free(question->subject);
    for (struct waiter *waiter; (waiter = TAILQ_FIRST(&question->waiters)) != NULL;) {
        TAILQ_REMOVE(&question->waiters, waiter, link);
        waiter->question = NULL;
        waiter->answered(waiter, ruling_for(reply, question->origin));
    }
    free(question);
}

static void on_reply(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
    conclude(OWNER_OF(watcher, struct question, reply), question_read_reply(watcher->fd));
}

static struct question *find_open(const char *subject)
{
    struct question *question = LIST_FIRST(&open_questions);
    while (question != NULL && strcmp(question->subject, subject) != 0)
        question = LIST_NEXT(question, link);
    return question;
}

/* Returns NULL if there is no room for another. */
static struct question *open_question(const struct event *event, const char *const *strings)
{
    int ends[2];
    if (open_count == MOST_QUESTIONS || question_channel(ends) < 0)
        return NULL;
    struct question *question = allocate(sizeof(*question));
    *question = (struct question){.subject = subject_of(event, strings), .origin = event->origin};
    TAILQ_INIT(&question->waiters);
    LIST_INSERT_HEAD(&open_questions, question, link);
    open_count++;
    ev_io_init(&question->reply, on_reply, ends[0], EV_READ);
    ev_io_start(EV_DEFAULT, &question->reply);
    report_with_descriptor(event, strings, ends[1]);
    return question;
}

struct ruling ask_about(struct waiter *waiter, struct event event, const char *const *strings)
{
    event.cause = CAUSE_ASKED;
    FREEING char *const subject = subject_of(&event, strings);
    FOR_EACH(granted, granted_subjects)
        if (strcmp(*granted, subject) == 0)
            return ruling_for(REPLY_FOR_RUN, event.origin);
    if (is_over)
        return ruling_for(REPLY_NONE, event.origin);
    waiter->question = find_open(subject);
    if (waiter->question == NULL)
        waiter->question = open_question(&event, strings);
    if (waiter->question == NULL)
        return (struct ruling){CAUSE_UNANSWERED, event.origin,
                               "it needs a person's yes, and too many questions wait already"};
    TAILQ_INSERT_TAIL(&waiter->question->waiters, waiter, link);
    return (struct ruling){.cause = CAUSE_ASKED, .origin = event.origin};
}

void ask_cancel(struct waiter *waiter)
{
    struct question *question = waiter->question;
    if (question == NULL)
        return;
    TAILQ_REMOVE(&question->waiters, waiter, link);
    waiter->question = NULL;
    if (TAILQ_EMPTY(&question->waiters) && ev_is_active(&question->reply))
        conclude(question, REPLY_NONE);
}

void ask_no_more(void)
{
    is_over = true;
    struct question *next = NULL;
    for (struct question *each = LIST_FIRST(&open_questions); each != NULL; each = next) {
        next = LIST_NEXT(each, link);
        conclude(each, REPLY_NONE);
    }
}
