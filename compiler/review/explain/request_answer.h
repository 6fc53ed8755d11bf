/*
 * An answer is the verdict on one request, with its reasons. The enforcer's functions decide, and
 * the review adds the words.
 */
#pragma once

#include "compiler/review/explain/host_view.h"

enum verdict {
    VERDICT_DENY,
    VERDICT_ALLOW,
    VERDICT_ASK,
    VERDICT_UNKNOWN /* a note says why */
};

/* All that it points to lives as long as the host view. */
struct answer {
    struct host_view *host_view;
    const struct request *request;
    enum verdict verdict;
    bool has_rule;                 /* else nothing speaks of the request */
    origin_id origin;              /* the deciding rule, or the baseline */
    struct resolved_path resolved; /* the host's file; its path is NULL if the request names none */
    const char *remedy;            /* the smallest rule that would allow it, or NULL */
    text_list notes;
    bool guard_asks;          /* a `guard ... ask` decides, whose verdict is `deny` */
    const char *beyond_probe; /* why no harmless probe can confirm the verdict, or NULL */
};

struct answer answer_request(struct host_view *host_view, const struct request *request);

const char *verdict_name(enum verdict verdict);

/* For the files that each answer some kinds of request. */
void answer_file(struct answer *answer);
void answer_command(struct answer *answer);
void answer_connection(struct answer *answer);
void answer_http(struct answer *answer);
void answer_secret(struct answer *answer);
void answer_listen(struct answer *answer);

void answer_by(struct answer *answer, enum verdict verdict, origin_id origin);
void answer_note(struct answer *answer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Gives the verdict `ask`. `plain` is the rule that would allow it without a question, or NULL. */
void answer_by_question(struct answer *answer, origin_id origin, const char *plain);
/* Denies by a `hide`, `protect` or `deny` rule, which no further grant can overrule. */
void answer_by_denial(struct answer *answer, origin_id origin);
/* Proposes `KEYWORD PATH`, where a rule can spell the host's `path`. */
void answer_propose(struct answer *answer, const char *keyword, const char *path);
