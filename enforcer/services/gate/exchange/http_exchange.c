/*
 * This file passes each allowed request on to the server, and its response back to the client. It
 * runs in the gate, which has no privilege.
 */
#include "enforcer/services/gate/exchange/http_exchange.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BACKLOG_MAX = 16 << 10
};

void exchange_init(struct http_exchange *exchange, const struct gate *gate, const struct site *site)
{
    *exchange =
        (struct http_exchange){.gate = gate, .site = site, .swaps = swaps_for_site(gate, site)};
    request_reader_init(&exchange->request);
}

void exchange_free(struct http_exchange *exchange)
{
    struct buffer *const buffers[] = {&exchange->from_client, &exchange->to_server,
                                      &exchange->from_server, &exchange->to_client,
                                      &exchange->unmasked};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    free_owned(&exchange->reported.method);
    free_owned(&exchange->reported.path);
    swaps_free(&exchange->swaps);
    free(exchange->meters.items);
    ask_cancel(&exchange->waiter);
}

bool exchange_is_waiting(const struct http_exchange *exchange)
{
    return exchange->waiter.question != NULL;
}

void exchange_take_answer(struct http_exchange *exchange, struct ruling answer)
{
    exchange->has_answer = true;
    exchange->answer = answer;
    request_reader_init(&exchange->request);
    exchange_advance(exchange);
}

static struct span span_in(const struct buffer *buffer)
{
    return (struct span){buffer->size > 0 ? (const char *)buffer->bytes : "", buffer->size};
}

static bool put(struct buffer *out, struct span span)
{
    return buffer_append(out, span.text, span.size);
}

/* The headers are passed on as they came, but for secrets; the first line is written anew. */
static bool put_request_head(struct http_exchange *exchange, struct span rest)
{
    const struct request_reader *reader = &exchange->request;
    struct buffer *out = &exchange->to_server;
    head_take_line(&rest);
    bool fits = put(out, span_of(reader->head.method)) && put(out, span_of(" ")) &&
                put(out, reader->head.target) &&
                put(out, span_of(reader->head.is_old ? " HTTP/1.0\r\n" : " HTTP/1.1\r\n"));
    const struct span headers = rest;
    struct header header;
    while (fits && head_take_header(&rest, &header))
        if (!header_is(&header, "accept-encoding"))
            fits = swaps_reveal(&exchange->swaps, &header, out);
    /* A secret that came back in a compressed body could not be masked. */
    if (exchange->swaps.used)
        return fits && put(out, span_of("Accept-Encoding: identity\r\n\r\n"));
    for (rest = headers; fits && head_take_header(&rest, &header);)
        if (header_is(&header, "accept-encoding"))
            fits = put(out, header.line);
    return fits && put(out, span_of("\r\n"));
}

static void begin_exchange(struct http_exchange *exchange, struct span head)
{
    exchange->response.answers_head = request_method_is(&exchange->request.head, "HEAD");
    if (!exchange_check_request(exchange, head))
        return;
    exchange->stage = EXCHANGE_ACTIVE;
    if (put_request_head(exchange, head))
        return;
    if (exchange->swaps.is_overused) {
        exchange->failure = (struct ruling){
            .cause = CAUSE_EXHAUSTED,
            .detail =
                "the request has a secret in more than 4 `Authorization` headers, or so often "
                "that its head would pass 256 KiB; send the secret once"};
        exchange_answer_ruling(exchange, exchange->failure);
    } else {
        exchange_run_out_of_room(exchange);
    }
}

static void end_exchange(struct http_exchange *exchange)
{
    exchange->stage = EXCHANGE_IDLE;
    exchange->is_answering = exchange->response.answers_head = false;
    swaps_forget_request(&exchange->swaps);
    if (exchange->is_last)
        exchange_end(exchange, ENDING_CLEAN);
}

static bool reads_request(const struct http_exchange *exchange)
{
    return (exchange->stage == EXCHANGE_IDLE && !exchange_is_waiting(exchange)) ||
           (exchange->stage == EXCHANGE_ACTIVE && exchange->request.in_body);
}

/* Returns how many of the bytes it has dealt with. */
static size_t take_request_part(struct http_exchange *exchange, struct span bytes)
{
    size_t used = 0;
    const enum request_part part = request_read(&exchange->request, bytes.text, bytes.size, &used);
    const struct span taken = {bytes.text, used};
    if (part == REQUEST_MALFORMED)
        exchange_refuse_malformed(exchange);
    else if (part == REQUEST_HEAD)
        begin_exchange(exchange, taken);
    else if (exchange->stage == EXCHANGE_ACTIVE && !put(&exchange->to_server, taken))
        exchange_run_out_of_room(exchange);
    return exchange_is_waiting(exchange) ? 0 : used;
}

static bool put_response_head(struct http_exchange *exchange, struct span rest, bool adds_close)
{
    const size_t start_size = strlen("HTTP/1.1 200");
    const struct swaps *swaps = &exchange->swaps;
    struct buffer *out = &exchange->to_client;
    const struct span start = head_take_line(&rest);
    bool fits = start.size > start_size && put(out, (struct span){start.text, start_size}) &&
                swaps_conceal(swaps, span_after(start, start_size), out);
    for (struct header header; fits && head_take_header(&rest, &header);) {
        if (span_is(header.name, "content-length"))
            fits = put(out, header.line);
        else if (!adds_close || !header_is(&header, "connection"))
            fits = swaps_conceal(swaps, header.line, out);
    }
    return fits && put(out, span_of(adds_close ? "Connection: close\r\n\r\n" : "\r\n"));
}

static bool grants_websocket(struct span head)
{
    head_take_line(&head);
    for (struct header header; head_take_header(&head, &header);)
        if (span_is(header.name, "upgrade"))
            return span_is(header.value, "websocket");
    return false;
}

static void take_response_head(struct http_exchange *exchange, struct span head)
{
    const struct response_head *read = &exchange->response.head;
    const bool switches = read->status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    if (switches && !(exchange->asks_for_websocket && grants_websocket(head))) {
        exchange_fail_on_server(exchange, "the server switched protocols unasked" RESPONSE_REMEDY);
        return;
    }
    exchange->is_answering = switches || read->status >= HTTP_STATUS_OK;
    if (exchange->is_answering)
        exchange_report_response(exchange, read->status);
    /* A server that answers early may take the rest of the body for another request. */
    const bool is_early = exchange->is_answering && exchange->request.in_body;
    exchange->is_last = is_early || !read->keeps_alive;
    if (!put_response_head(exchange, head, is_early)) {
        exchange->is_answering = true; /* a part of the head may have gone on */
        exchange_run_out_of_room(exchange);
    } else if (switches) {
        exchange->stage = EXCHANGE_TUNNEL;
    }
}

static bool put_framed(struct http_exchange *exchange, struct span content)
{
    struct buffer *out = &exchange->to_client;
    if (!exchange->response.head.chunked || content.size == 0)
        return put(out, content);
    char size[sizeof("ffffffffffffffff\r\n")];
    (void)snprintf(size, sizeof(size), "%zx\r\n", content.size);
    return put(out, span_of(size)) && put(out, content) && put(out, span_of("\r\n"));
}

static bool put_content(struct http_exchange *exchange, struct span content, bool is_end)
{
    struct buffer *unmasked = &exchange->unmasked;
    if (!exchange->swaps.used)
        return put_framed(exchange, content);
    if (!put(unmasked, content))
        return false;
    const size_t clear = swaps_mask(&exchange->swaps, unmasked->bytes, unmasked->size, is_end);
    const struct span ready = {span_in(unmasked).text, clear};
    const bool fits = put_framed(exchange, ready);
    buffer_drop(unmasked, ready.size);
    return fits;
}

/* Chunks are framed anew, which leaves their extensions and the trailers behind. */
static void take_response_body(struct http_exchange *exchange)
{
    const struct response_reader *reader = &exchange->response;
    const bool ends_chunks = !reader->in_body && reader->head.chunked;
    if (!put_content(exchange, reader->content, !reader->in_body) ||
        (ends_chunks && !put(&exchange->to_client, span_of("0\r\n\r\n"))))
        exchange_run_out_of_room(exchange);
}

/* Returns how many of the bytes it has dealt with. */
static size_t take_response_part(struct http_exchange *exchange, struct span bytes)
{
    size_t used = 0;
    const enum response_part part =
        response_read(&exchange->response, bytes.text, bytes.size, &used);
    if (part == RESPONSE_MALFORMED)
        exchange_fail_on_server(exchange, exchange->response.fault);
    else if (part == RESPONSE_HEAD)
        take_response_head(exchange, exchange->response.head.text);
    else if (part == RESPONSE_BODY)
        take_response_body(exchange);
    if (exchange->stage == EXCHANGE_ACTIVE && exchange->is_answering && !exchange->response.in_body)
        end_exchange(exchange);
    return used;
}

static bool reads_response(const struct http_exchange *exchange)
{
    return exchange->stage == EXCHANGE_ACTIVE;
}

static void take_parts(struct http_exchange *exchange, struct buffer *from,
                       bool (*reads)(const struct http_exchange *exchange),
                       size_t (*take)(struct http_exchange *exchange, struct span bytes))
{
    struct span rest = span_in(from);
    for (size_t used = 1; used > 0 && rest.size > 0 && reads(exchange);) {
        used = take(exchange, rest);
        rest = span_after(rest, used);
    }
    if (rest.size < from->size)
        buffer_drop(from, from->size - rest.size);
}

static void pass_through(struct http_exchange *exchange, struct buffer *from, struct buffer *to)
{
    if (exchange->stage == EXCHANGE_TUNNEL && !put(to, span_in(from)))
        exchange_run_out_of_room(exchange);
    if (exchange->stage >= EXCHANGE_TUNNEL)
        buffer_free(from);
}

void exchange_advance(struct http_exchange *exchange)
{
    take_parts(exchange, &exchange->from_server, reads_response, take_response_part);
    /* Bytes that a server sends unasked would pass for the answer to the next request. */
    if (exchange->stage == EXCHANGE_IDLE && exchange->from_server.size > 0)
        exchange_end(exchange, ENDING_CLEAN);
    /*
     * Bytes are charged as they are queued, and not as they are sent: a server that answers early
     * could otherwise have the end of one request charged to the next. All that is queued here is
     * of one request, since the next is read only after a response.
     */
    const size_t queued = exchange->to_server.size;
    take_parts(exchange, &exchange->from_client, reads_request, take_request_part);
    pass_through(exchange, &exchange->from_server, &exchange->to_client);
    pass_through(exchange, &exchange->from_client, &exchange->to_server);
    if (exchange->to_server.size > queued)
        exchange_charge_upload(exchange, exchange->to_server.size - queued);
}

void exchange_server_ended(struct http_exchange *exchange, enum ending ending)
{
    const bool ends_body = exchange->stage == EXCHANGE_ACTIVE && exchange->is_answering &&
                           exchange->response.head.ends_with_connection && ending != ENDING_RESET;
    if (ends_body && !put_content(exchange, span_of(""), true))
        exchange_run_out_of_room(exchange);
    exchange_end(exchange, ending);
}

bool exchange_wants_client(const struct http_exchange *exchange)
{
    return exchange->to_server.size < BACKLOG_MAX &&
           (reads_request(exchange) || exchange->from_client.size < BACKLOG_MAX);
}

bool exchange_wants_server(const struct http_exchange *exchange)
{
    return exchange->stage != EXCHANGE_OVER && exchange->to_client.size < BACKLOG_MAX;
}

bool exchange_is_within_request(const struct http_exchange *exchange)
{
    return reads_request(exchange) &&
           (exchange->stage == EXCHANGE_ACTIVE || exchange->from_client.size > 0);
}
