#include "enforcer/services/gate/dialogue/dialogue.h"

#include <stdio.h>
#include <string.h>

enum {
    BACKLOG_MAX = 16 << 10
};

void dialogue_init(struct dialogue *dialogue, const struct gate *gate, const struct site *site)
{
    *dialogue = (struct dialogue){.gate = gate, .site = site, .swaps = swaps_for_site(gate, site)};
    request_reader_init(&dialogue->request);
}

void dialogue_free(struct dialogue *dialogue)
{
    struct buffer *const buffers[] = {&dialogue->from_client, &dialogue->to_server,
                                      &dialogue->from_server, &dialogue->to_client,
                                      &dialogue->unmasked};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    swaps_free(&dialogue->swaps);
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
static bool put_request_head(struct dialogue *dialogue, struct span rest)
{
    const struct request_reader *reader = &dialogue->request;
    struct buffer *out = &dialogue->to_server;
    head_take_line(&rest);
    bool fits = put(out, span_of(reader->head.method)) && put(out, span_of(" ")) &&
                put(out, reader->head.target) &&
                put(out, span_of(reader->head.is_old ? " HTTP/1.0\r\n" : " HTTP/1.1\r\n"));
    const struct span headers = rest;
    struct header header;
    while (fits && head_take_header(&rest, &header))
        if (!header_is(&header, "accept-encoding"))
            fits = swaps_reveal(&dialogue->swaps, &header, out);
    /* A secret that came back in a compressed body could not be masked. */
    if (dialogue->swaps.used)
        return fits && put(out, span_of("Accept-Encoding: identity\r\n\r\n"));
    for (rest = headers; fits && head_take_header(&rest, &header);)
        if (header_is(&header, "accept-encoding"))
            fits = put(out, header.line);
    return fits && put(out, span_of("\r\n"));
}

static void begin_exchange(struct dialogue *dialogue, struct span head)
{
    dialogue->response.answers_head = request_method_is(&dialogue->request.head, "HEAD");
    if (!dialogue_judge(dialogue, head))
        return;
    dialogue->stage = DIALOGUE_EXCHANGE;
    if (put_request_head(dialogue, head))
        return;
    if (dialogue->swaps.is_overused) {
        dialogue->failure = (struct ruling){
            .cause = CAUSE_EXHAUSTED,
            .detail =
                "the request has a secret in more than 4 `Authorization` headers, or so often "
                "that its head would pass 256 KiB; send the secret once"};
        dialogue_answer_ruling(dialogue, dialogue->failure);
    } else {
        dialogue_run_out_of_room(dialogue);
    }
}

static void end_exchange(struct dialogue *dialogue)
{
    dialogue->stage = DIALOGUE_BETWEEN;
    dialogue->is_answering = dialogue->response.answers_head = false;
    swaps_forget_request(&dialogue->swaps);
    if (dialogue->is_last)
        dialogue_end(dialogue, ENDING_CLEAN);
}

static bool reads_request(const struct dialogue *dialogue)
{
    return dialogue->stage == DIALOGUE_BETWEEN ||
           (dialogue->stage == DIALOGUE_EXCHANGE && dialogue->request.in_body);
}

/* Returns how many of the bytes it has dealt with. */
static size_t take_request_part(struct dialogue *dialogue, struct span bytes)
{
    size_t used = 0;
    const enum request_part part = request_read(&dialogue->request, bytes.text, bytes.size, &used);
    const struct span taken = {bytes.text, used};
    if (part == REQUEST_MALFORMED)
        dialogue_refuse_malformed(dialogue);
    else if (part == REQUEST_HEAD)
        begin_exchange(dialogue, taken);
    else if (dialogue->stage == DIALOGUE_EXCHANGE && !put(&dialogue->to_server, taken))
        dialogue_run_out_of_room(dialogue);
    return used;
}

static bool put_response_head(struct dialogue *dialogue, struct span rest, bool adds_close)
{
    const size_t start_size = strlen("HTTP/1.1 200");
    const struct swaps *swaps = &dialogue->swaps;
    struct buffer *out = &dialogue->to_client;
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

static void take_response_head(struct dialogue *dialogue, struct span head)
{
    const struct response_head *read = &dialogue->response.head;
    const bool switches = read->status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    if (switches && !(dialogue->asks_for_websocket && grants_websocket(head))) {
        dialogue_blame_server(dialogue, "the server switched protocols unasked" RESPONSE_REMEDY);
        return;
    }
    dialogue->is_answering = switches || read->status >= HTTP_STATUS_OK;
    /* A server that answers early may take the rest of the body for another request. */
    const bool is_early = dialogue->is_answering && dialogue->request.in_body;
    dialogue->is_last = is_early || !read->keeps_alive;
    if (!put_response_head(dialogue, head, is_early)) {
        dialogue->is_answering = true; /* a part of the head may have gone on */
        dialogue_run_out_of_room(dialogue);
    } else if (switches) {
        dialogue->stage = DIALOGUE_TUNNEL;
    }
}

static bool put_framed(struct dialogue *dialogue, struct span content)
{
    struct buffer *out = &dialogue->to_client;
    if (!dialogue->response.head.chunked || content.size == 0)
        return put(out, content);
    char size[sizeof("ffffffffffffffff\r\n")];
    (void)snprintf(size, sizeof(size), "%zx\r\n", content.size);
    return put(out, span_of(size)) && put(out, content) && put(out, span_of("\r\n"));
}

static bool put_content(struct dialogue *dialogue, struct span content, bool is_end)
{
    struct buffer *unmasked = &dialogue->unmasked;
    if (!dialogue->swaps.used)
        return put_framed(dialogue, content);
    if (!put(unmasked, content))
        return false;
    const size_t clear = swaps_mask(&dialogue->swaps, unmasked->bytes, unmasked->size);
    const struct span ready = {span_in(unmasked).text, is_end ? unmasked->size : clear};
    const bool fits = put_framed(dialogue, ready);
    buffer_drop(unmasked, ready.size);
    return fits;
}

/* Chunks are framed anew, which leaves their extensions and the trailers behind. */
static void take_response_body(struct dialogue *dialogue)
{
    const struct response_reader *reader = &dialogue->response;
    const bool ends_chunks = !reader->in_body && reader->head.chunked;
    if (!put_content(dialogue, reader->content, !reader->in_body) ||
        (ends_chunks && !put(&dialogue->to_client, span_of("0\r\n\r\n"))))
        dialogue_run_out_of_room(dialogue);
}

/* Returns how many of the bytes it has dealt with. */
static size_t take_response_part(struct dialogue *dialogue, struct span bytes)
{
    size_t used = 0;
    const enum response_part part =
        response_read(&dialogue->response, bytes.text, bytes.size, &used);
    if (part == RESPONSE_MALFORMED)
        dialogue_blame_server(dialogue, dialogue->response.fault);
    else if (part == RESPONSE_HEAD)
        take_response_head(dialogue, dialogue->response.head.text);
    else if (part == RESPONSE_BODY)
        take_response_body(dialogue);
    if (dialogue->stage == DIALOGUE_EXCHANGE && dialogue->is_answering &&
        !dialogue->response.in_body)
        end_exchange(dialogue);
    return used;
}

static bool reads_response(const struct dialogue *dialogue)
{
    return dialogue->stage == DIALOGUE_EXCHANGE;
}

static void take_parts(struct dialogue *dialogue, struct buffer *from,
                       bool (*reads)(const struct dialogue *dialogue),
                       size_t (*take)(struct dialogue *dialogue, struct span bytes))
{
    struct span rest = span_in(from);
    for (size_t used = 1; used > 0 && rest.size > 0 && reads(dialogue);) {
        used = take(dialogue, rest);
        rest = span_after(rest, used);
    }
    if (rest.size < from->size)
        buffer_drop(from, from->size - rest.size);
}

static void pass_through(struct dialogue *dialogue, struct buffer *from, struct buffer *to)
{
    if (dialogue->stage == DIALOGUE_TUNNEL && !put(to, span_in(from)))
        dialogue_run_out_of_room(dialogue);
    if (dialogue->stage >= DIALOGUE_TUNNEL)
        buffer_free(from);
}

void dialogue_advance(struct dialogue *dialogue)
{
    take_parts(dialogue, &dialogue->from_server, reads_response, take_response_part);
    /* What a server says out of turn would pass for the answer to the next request. */
    if (dialogue->stage == DIALOGUE_BETWEEN && dialogue->from_server.size > 0)
        dialogue_end(dialogue, ENDING_CLEAN);
    take_parts(dialogue, &dialogue->from_client, reads_request, take_request_part);
    pass_through(dialogue, &dialogue->from_server, &dialogue->to_client);
    pass_through(dialogue, &dialogue->from_client, &dialogue->to_server);
}

void dialogue_server_ended(struct dialogue *dialogue, enum ending ending)
{
    const bool ends_body = dialogue->stage == DIALOGUE_EXCHANGE && dialogue->is_answering &&
                           dialogue->response.head.ends_with_connection && ending != ENDING_RESET;
    if (ends_body && !put_content(dialogue, span_of(""), true))
        dialogue_run_out_of_room(dialogue);
    dialogue_end(dialogue, ending);
}

bool dialogue_wants_client(const struct dialogue *dialogue)
{
    return dialogue->to_server.size < BACKLOG_MAX &&
           (reads_request(dialogue) || dialogue->from_client.size < BACKLOG_MAX);
}

bool dialogue_wants_server(const struct dialogue *dialogue)
{
    return dialogue->stage != DIALOGUE_OVER && dialogue->to_client.size < BACKLOG_MAX;
}

bool dialogue_is_within_request(const struct dialogue *dialogue)
{
    return reads_request(dialogue) &&
           (dialogue->stage == DIALOGUE_EXCHANGE || dialogue->from_client.size > 0);
}
