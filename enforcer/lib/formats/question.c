/* This file holds what both sides of a question share. Its callers have no privilege. */
#include "enforcer/lib/formats/question.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "enforcer/lib/base/fail.h"
#include "sdk/c/join/owner.h"

enum {
    USUAL_TIMEOUT_SECONDS = 120,
    LONGEST_TIMEOUT_SECONDS = 24 * 60 * 60
};

const char *reply_name(enum reply reply)
{
    static const char *const names[REPLIES] = {
        [REPLY_NONE] = "none", [REPLY_TIMEOUT] = "timeout", [REPLY_NO] = "no",
        [REPLY_ONCE] = "once", [REPLY_FOR_RUN] = "run",
    };
    return names[reply];
}

enum cause reply_cause(enum reply reply)
{
    if (reply == REPLY_ONCE || reply == REPLY_FOR_RUN)
        return CAUSE_NONE;
    return reply == REPLY_NO ? CAUSE_DECLINED : CAUSE_UNANSWERED;
}

int question_channel(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends);
}

enum reply question_read_reply(int channel)
{
    uint8_t byte = REPLY_NONE;
    return recv(channel, &byte, 1, 0) == 1 && byte < REPLIES ? byte : REPLY_NONE;
}

bool run_is_attended(const struct launch *launch)
{
    return owner_has_flag(launch->options.owner, AMBIT_ASK) || launch->options.name != NULL ||
           policy_setting(&launch->bundle.policy, SETTING_ASKS) != NULL;
}

int64_t question_timeout_ms(const struct options *options)
{
    const char *text = options->ask_timeout;
    const long seconds = text == NULL ? USUAL_TIMEOUT_SECONDS : strtol(text, NULL, 10);
    if (text != NULL && (text[strspn(text, "0123456789")] != '\0' || seconds < 1 ||
                         seconds > LONGEST_TIMEOUT_SECONDS))
        fail("--ask-timeout %s: give a number of seconds from 1 to %d", text,
             LONGEST_TIMEOUT_SECONDS);
    return (int64_t)seconds * 1000;
}
