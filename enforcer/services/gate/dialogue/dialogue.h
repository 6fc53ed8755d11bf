/*
 * The HTTP inside one inspected connection. It does no I/O: its owner fills the two `from` buffers,
 * calls `dialogue_advance`, and empties the two `to` buffers.
 *
 * A request is read only once the response before it has ended, so that neither side can make the
 * other take one message for another. The gate's own answers end the connection.
 */
#pragma once

#include "enforcer/services/gate/dialogue/secrets.h"
#include "enforcer/services/gate/wire/response.h"

enum dialogue_stage {
    DIALOGUE_BETWEEN, /* before a request's head is whole */
    DIALOGUE_EXCHANGE,
    DIALOGUE_TUNNEL, /* a WebSocket */
    DIALOGUE_OVER,   /* only `to_client` is left to send */
};

/* How the client must see its connection end, so that it never takes a part for the whole. */
enum ending {
    ENDING_CLEAN,
    ENDING_DROPPED, /* without TLS's closing alert, as the server's did */
    ENDING_RESET,
};

struct dialogue {
    const struct gate *gate;
    const struct site *site;
    struct buffer from_client;
    struct buffer to_server;
    struct buffer from_server;
    struct buffer to_client;
    enum dialogue_stage stage;
    enum ending ending;

    struct request_reader request;
    struct response_reader response;
    struct swaps swaps;
    struct buffer unmasked; /* content that may be the start of a secret */
    bool asks_for_websocket;
    bool is_answering; /* the head of the final response has gone on */
    bool is_last;
    struct ruling failure; /* what ended it, unless that was a request's own report; static */
};

/* The gate and the site must outlive it, and it must not move. */
void dialogue_init(struct dialogue *dialogue, const struct gate *gate, const struct site *site);
void dialogue_free(struct dialogue *dialogue);

void dialogue_advance(struct dialogue *dialogue);
/* No more will come from the server. */
void dialogue_server_ended(struct dialogue *dialogue, enum ending ending);

/* Whether there is room for more from that side. This is what keeps memory constant. */
bool dialogue_wants_client(const struct dialogue *dialogue);
bool dialogue_wants_server(const struct dialogue *dialogue);
/* Whether the client has sent a part of a request, and not the rest. */
bool dialogue_is_within_request(const struct dialogue *dialogue);

/* answer.c. Each ends the dialogue with a response of the gate's, or a reset if it is too late. */
void dialogue_answer_spent(struct dialogue *dialogue, const struct meter *spent);
void dialogue_answer_ruling(struct dialogue *dialogue, struct ruling ruling);
/* These two also set `failure`, for the owner to report. `fault` is a static phrase. */
void dialogue_blame_server(struct dialogue *dialogue, const char *fault);
void dialogue_run_out_of_room(struct dialogue *dialogue);
void dialogue_end(struct dialogue *dialogue, enum ending ending);

/* judge.c. Each reports a request. The first returns whether it may go on, and else answers it. */
bool dialogue_judge(struct dialogue *dialogue, struct span head);
void dialogue_refuse_malformed(struct dialogue *dialogue);
