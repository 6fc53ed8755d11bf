/*
 * This header says how init and the gate put a question to the monitor. None of them has privilege.
 *
 * A question is an EVENT_RUN, EVENT_CONNECT or EVENT_REQUEST with CAUSE_ASKED, whose `origin` is
 * the rule that asks. It brings one end of a new socket pair, on which the monitor sends one byte
 * of `enum reply`. The asker withdraws the question by closing its own end. If the monitor closes
 * first, nothing was granted.
 *
 * A question about a command has one more string before the others, which is the caller's
 * directory. It also brings a file with the approver's JSON, since an event may not hold all the
 * arguments.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/formats/event.h"

enum {
    MOST_QUESTIONS = 64 /* that wait at one time, from each of init and the gate */
};

enum reply {
    REPLY_NONE, /* nobody could be asked, or the asker or the run ended first */
    REPLY_TIMEOUT,
    REPLY_NO,
    REPLY_ONCE,
    REPLY_FOR_RUN,
    REPLIES
};

/* The word for it in the audit log. */
const char *reply_name(enum reply reply);
/* CAUSE_NONE for a yes. */
enum cause reply_cause(enum reply reply);

/* Makes the socket pair. Returns -1 with errno set. */
int question_channel(int ends[2]);
/* Call when the asker's end is readable. */
enum reply question_read_reply(int channel);

/*
 * Whether a person is expected to look at the run: it has a name, the policy has an `ask` rule, or
 * its owner takes questions. Only then does a guard wait for `ambit approve`, and are refusals
 * summed up after a success.
 */
bool run_is_attended(const struct launch *launch);

/* How long a question waits. It fails on a malformed `--ask-timeout`. */
int64_t question_timeout_ms(const struct options *options);
