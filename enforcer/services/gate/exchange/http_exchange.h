/*
 * This module carries the HTTP inside one inspected connection. It does no I/O: its owner fills the
 * two `from` buffers, calls `exchange_advance`, and empties the two `to` buffers. It runs in the
 * gate, which has no privilege.
 *
 * A request is read only once the response before it has ended, so that neither side can make the
 * other take one message for another. The gate's own answers end the connection.
 */
#pragma once

#include "enforcer/lib/formats/event.h"
#include "enforcer/services/gate/ask.h"
#include "enforcer/services/gate/exchange/secret_swaps.h"
#include "enforcer/services/gate/wire/response.h"

enum exchange_stage {
    EXCHANGE_IDLE, /* before a request's head is whole */
    EXCHANGE_ACTIVE,
    EXCHANGE_TUNNEL, /* a WebSocket */
    EXCHANGE_OVER,   /* only `to_client` is left to send */
};

/* How the client must see its connection end, so that it never takes a part for the whole. */
enum ending {
    ENDING_CLEAN,
    ENDING_DROPPED, /* without TLS's closing alert, as the server's did */
    ENDING_RESET,
};

struct http_exchange {
    const struct gate *gate;
    const struct site *site;
    struct buffer from_client;
    struct buffer to_server;
    struct buffer from_server;
    struct buffer to_client;
    enum exchange_stage stage;
    enum ending ending;

    struct request_reader request;
    struct response_reader response;
    struct meters meters; /* of the rules that match the latest request */
    struct swaps swaps;
    struct buffer unmasked; /* content that may be the start of a secret */
    /* For the record of the response: what was reported of the request. `path` may be NULL. */
    struct {
        struct event event;
        char *method;
        char *path;
    } reported;
    bool asks_for_websocket;
    bool is_answering; /* the head of the final response has gone on */
    bool is_last;
    /* A head that waits for a person stays in `from_client`, and is read again with the answer. */
    struct waiter waiter; /* the owner sets its callback, which calls `exchange_take_answer` */
    bool has_answer;
    struct ruling answer;
    struct ruling failure; /* what ended it, unless that was a request's own report; static */
};

/* The gate and the site must outlive it, and it must not move. */
void exchange_init(struct http_exchange *exchange, const struct gate *gate,
                   const struct site *site);
void exchange_free(struct http_exchange *exchange);

void exchange_advance(struct http_exchange *exchange);
bool exchange_is_waiting(const struct http_exchange *exchange);
void exchange_take_answer(struct http_exchange *exchange, struct ruling answer);
/* No more will come from the server. */
void exchange_server_ended(struct http_exchange *exchange, enum ending ending);

/* Whether there is room for more from that side. This is what keeps memory constant. */
bool exchange_wants_client(const struct http_exchange *exchange);
bool exchange_wants_server(const struct http_exchange *exchange);
/* Whether the client has sent a part of a request, and not the rest. */
bool exchange_is_within_request(const struct http_exchange *exchange);

/* own_responses.c. Each ends the exchange with a response of the gate's, or a reset if it is too
 * late. */
void exchange_answer_spent(struct http_exchange *exchange, const struct meter *spent);
void exchange_answer_ruling(struct http_exchange *exchange, struct ruling ruling);
/* These two also set `failure`, for the owner to report. `fault` is a static phrase. */
void exchange_fail_on_server(struct http_exchange *exchange, const char *fault);
void exchange_run_out_of_room(struct http_exchange *exchange);
void exchange_end(struct http_exchange *exchange, enum ending ending);

/* check_request.c. Each reports a request. The first returns whether it may go on, and else answers
 * it or has it wait. */
bool exchange_check_request(struct http_exchange *exchange, struct span head);
void exchange_refuse_malformed(struct http_exchange *exchange);
/* Counts bytes that were just added to `to_server`. If they do not fit, none of it is sent. */
void exchange_charge_upload(struct http_exchange *exchange, size_t size);
/* Reports the status with which the server has answered the request. */
void exchange_report_response(const struct http_exchange *exchange, int status);
