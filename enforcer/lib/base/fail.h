/* The enforcer's messages and failures. Every message is one line, made printable as a whole. */
#pragma once

#include "enforcer/lib/bundle/policy.h"

enum exit_status {
    STATUS_TIME_LIMIT = 124,
    STATUS_FAILURE = 125,
    STATUS_NOT_ALLOWED = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128,
};

#define FORMATTED(index) __attribute__((format(printf, index, (index) + 1)))

/* Formats take `%m` for the reason in errno. */
void notice(const char *format, ...) FORMATTED(1);
_Noreturn void fail(const char *format, ...) FORMATTED(1);
/* Names the rule before the message. */
_Noreturn void fail_rule(const struct policy *policy, origin_id origin, const char *format, ...)
    FORMATTED(3);

/* Returns `result`, unless it is negative: then fails with "cannot ACTION: REASON". */
int must(long result, const char *action);

/* For programs other than `ambit-run` that share this code. */
void fail_as(const char *program, int status);
/* Runs `undo` before a failure ends this process. Children must clear it. */
void fail_through(void (*undo)(void));

/* Lets `explain` add to each message, within `size` bytes, before it is shown. */
typedef void message_hook(char *message, size_t size, bool fatal);
void fail_explained_by(message_hook *explain);
