/*
 * This module holds the questions that wait for an answer, from `ambit approve` or from the
 * approver. formats/question.h says how they arrive. The monitor calls it, without privilege.
 *
 * An answer only lets init or the gate go on with what an `ask` rule covers, so nothing here can
 * grant more than the policy does.
 */
#pragma once

#include "enforcer/lib/formats/question.h"
#include "enforcer/services/monitor/audit/audit.h"

/* One for each asker. Those that ask the same thing share an id, and are answered together. */
struct question {
    uint64_t id;
    struct report report; /* owns its text */
    char *directory;      /* of a command; else NULL */
    char *subject;        /* what a yes for the run covers, where the monitor remembers that */
    int reply;
    int request; /* init's JSON for the approver, or -1 */
    int64_t asked_ms;
    int64_t deadline_ms;
};

struct questions {
    const struct launch *launch;
    struct audit *audit;
    int control; /* to the supervisor, which runs the approver */
    int poller;  /* readable when an asker has gone */
    bool is_listed;
    LIST(struct question) waiting; /* oldest first */
    LIST(char *) granted;          /* subjects */
    uint64_t last_id;
    uint64_t with_approver; /* the id that it was started for, or 0 if it is not running */
};

/* `is_listed` says that `ambit approve` can reach this run. */
struct questions questions_open(const struct launch *launch, struct audit *audit, int control,
                                bool is_listed);

/* Takes both descriptors over. Returns the question if it is new and waits; it may then move. */
const struct question *questions_add(struct questions *questions, const struct report *report,
                                     int reply, int request);

/* `by` goes into the audit log. Returns false if no question of this id waits. */
bool questions_answer(struct questions *questions, uint64_t id, enum reply reply, const char *by);

/* Call when `poller` is readable. */
void questions_drop_withdrawn(struct questions *questions);
/* Refuses what has waited too long. Returns how many milliseconds it is to the next, or -1. */
int questions_expire(struct questions *questions);
/* At the end of the run. */
void questions_close(struct questions *questions);

/* Whether `questions_start_approver` is due. The approver must have the terminal by then. */
bool questions_need_approver(const struct questions *questions);
void questions_start_approver(struct questions *questions);
void questions_approver_ended(struct questions *questions, bool agreed);

/* Returns a file that holds the question as one line of JSON. The caller owns it. */
int questions_write_request(const struct questions *questions, const struct question *question);

/* An array, as docs/formats.md describes. The caller owns it. */
json_t *questions_json(const struct questions *questions);
