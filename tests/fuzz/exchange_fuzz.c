/*
 * Whatever a client and a server say inside an inspected connection, and however it is split, the
 * server gets only requests that a rule allows, and the client never gets the secret that it used.
 *
 * An input is one byte for the size of a piece, the client's bytes, a NUL, and the server's bytes.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/match/http_rules.h"
#include "enforcer/services/gate/exchange/http_exchange.h"
#include "enforcer/services/gate/send_events.h"

#define SECRET "real-value"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct site site = {.name = "good.test", .port = 443};

static text_id add_text(struct policy *policy, const char *text)
{
    static char texts[256];
    const size_t at = MAX(policy->texts.count, 1);
    memcpy(texts + at, text, strlen(text) + 1);
    policy->texts.items = texts;
    policy->texts.count = at + strlen(text) + 1;
    return (text_id)at;
}

/* Reports that piled up would set a slow search for leaks off after each input. */
static void report_to_nobody(void)
{
    int ends[2];
    channel_open(ends);
    close(ends[1]);
    report_start(ends[0]);
}

/* Any method beneath /a/, a WebSocket at /a/ws, and a secret. */
static const struct gate *the_gate(void)
{
    static const struct origin origins[2];
    static struct host_rule host;
    static struct request_rule requests[2];
    static struct secret_rule secret;
    static struct gate gate;
    if (gate.request_meters != NULL)
        return &gate;
    struct policy *policy = &gate.bundle.policy;
    const text_id name = add_text(policy, site.name);
    host = (struct host_rule){1, name, .protocols = PROTOCOL_REQUESTS, .port_high = site.port};
    requests[0] = (struct request_rule){1, add_text(policy, "*"), name, .port = site.port};
    requests[0].path = add_text(policy, "/a/*");
    requests[1] = (struct request_rule){1, add_text(policy, "WEBSOCKET"), name, .port = site.port};
    requests[1].path = add_text(policy, "/a/ws");
    secret = (struct secret_rule){1, add_text(policy, "KEY"), name, site.port};
    *policy = (struct policy){.texts = policy->texts,
                              .origins = {origins, COUNT_OF(origins)},
                              .hosts = {&host, 1},
                              .requests = {requests, COUNT_OF(requests)},
                              .secrets = {&secret, 1}};
    report_to_nobody();
    gate.request_meters = meters_of_requests(policy);
    *PUSH(gate.secrets) = (struct gate_secret){"KEY", SECRET, "stand-in"};
    return &gate;
}

static void append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (!buffer_append(buffer, bytes, size))
        abort();
}

static void move(struct buffer *from, struct buffer *to)
{
    append(to, from->bytes, from->size);
    buffer_free(from);
}

static bool feed(struct span *rest, size_t piece_size, struct buffer *to)
{
    const size_t size = MIN(piece_size, rest->size);
    append(to, rest->text, size);
    *rest = span_after(*rest, size);
    return size > 0;
}

static void check_head(const struct request_head *head)
{
    FREEING char *const target = strndup(head->target.text, head->target.size);
    const struct http_request request = {site.name, site.port, head->method, target};
    struct authority host;
    if (!match_request(&the_gate()->bundle.policy, &request).allowed ||
        !authority_read(head->host.text, head->host.size, &host) || !site_is_called(&site, &host))
        abort();
}

/* Reads what the server was sent as a server would. A head that has grown too long is its affair.
 */
static void check_requests(const struct buffer *sent)
{
    struct request_reader reader;
    request_reader_init(&reader);
    for (size_t at = 0, used = 1; at < sent->size && used > 0; at += used) {
        const enum request_part part =
            request_read(&reader, (const char *)sent->bytes + at, sent->size - at, &used);
        if (part == REQUEST_HEAD)
            check_head(&reader.head);
        else if (part != REQUEST_BODY && sent->size - at < REQUEST_HEAD_MAX)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const size_t piece_size = (size_t)1 << data[0] % 12;
    struct span client = {(const char *)data + 1, strnlen((const char *)data + 1, size - 1)};
    struct span server = span_after((struct span){client.text, size - 1}, client.size + 1);
    struct buffer sent = {0};
    struct buffer received = {0};
    struct http_exchange exchange;
    exchange_init(&exchange, the_gate(), &site);

    bool is_masked = true;
    for (bool fed = true; fed && exchange.stage < EXCHANGE_TUNNEL;) {
        fed = feed(&client, piece_size, &exchange.from_client);
        if (exchange.stage == EXCHANGE_ACTIVE) {
            is_masked &= exchange.swaps.used;
            fed |= feed(&server, piece_size, &exchange.from_server);
        }
        if (!fed)
            exchange_server_ended(&exchange, ENDING_CLEAN);
        exchange_advance(&exchange);
        if (exchange.stage == EXCHANGE_TUNNEL && !exchange.asks_for_websocket)
            abort();
        if (exchange.stage != EXCHANGE_TUNNEL) {
            move(&exchange.to_server, &sent);
            move(&exchange.to_client, &received);
        }
    }
    check_requests(&sent);
    if (is_masked && received.size > 0 &&
        memmem(received.bytes, received.size, SECRET, strlen(SECRET)) != NULL)
        abort();
    report_finish();
    exchange_free(&exchange);
    buffer_free(&sent);
    buffer_free(&received);
    return 0;
}
