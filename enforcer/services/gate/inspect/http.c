/*
 * This file is the inspector for plain HTTP. Under `http`, every request must name the site: in its
 * Host header, and in an absolute target. It runs in the gate, which has no privilege.
 *
 * An upgrade would end the checks, and HTTP/2 could then name other sites. So only a WebSocket may
 * be asked for, in a connection's first request, where the server's first line is its answer. Any
 * other Upgrade header is renamed, and both ends carry on in HTTP/1.
 */
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/gate/inspect/inspector.h"
#include "enforcer/services/gate/wire/request.h"

static const char switching[] = "HTTP/1.1 101";
static const char harmless_name[] = "X-Ambit";
_Static_assert(sizeof(harmless_name) == sizeof("Upgrade"), "the name is replaced in place");

struct http {
    struct inspector inspector;
    struct request_reader reader;
    uint64_t requests;
    size_t switching_matched;
};

static bool check_target(struct inspector *inspector, struct span target)
{
    static const char scheme[] = "http://";
    const size_t start = strlen(scheme);
    if (span_is(target, "*") || (target.size > 0 && target.text[0] == '/'))
        return true;
    if (target.size < start || !span_is((struct span){target.text, start}, scheme)) {
        inspector->refusal = CAUSE_MALFORMED;
        inspector->detail = "the target is neither a path nor an http:// URL";
        return false;
    }
    size_t end = start;
    while (end < target.size && target.text[end] != '/' && target.text[end] != '?')
        end++;
    return inspector_check_claim(inspector, target.text + start, end - start);
}

static bool check_head(struct inspector *inspector, const struct request_head *head)
{
    if (request_method_is(head, "CONNECT")) {
        inspector->detail = "CONNECT would open a tunnel that cannot be checked";
        inspector->refusal = CAUSE_MALFORMED;
        return false;
    }
    return inspector_check_claim(inspector, head->host.text, head->host.size) &&
           check_target(inspector, head->target);
}

/* `bytes` are those that the head was read from. */
static void handle_upgrade(struct http *http, char *bytes)
{
    const struct request_head *head = &http->reader.head;
    if (head->upgrade_name.size == 0)
        return;
    if (http->requests == 0 && request_method_is(head, "GET") &&
        span_is(head->upgrade, "websocket"))
        http->inspector.awaits_server = true;
    else
        memcpy(bytes + (head->upgrade_name.text - bytes), harmless_name, head->upgrade_name.size);
}

static size_t examine(struct inspector *inspector, uint8_t *bytes, size_t size)
{
    struct http *http = (struct http *)inspector;
    size_t cleared = 0;
    while (!inspector->awaits_server) {
        char *next = (char *)bytes + cleared;
        size_t used = 0;
        const enum request_part part = request_read(&http->reader, next, size - cleared, &used);
        if (part == REQUEST_MALFORMED) {
            inspector->refusal = CAUSE_MALFORMED;
            inspector->detail = http->reader.fault;
        }
        if (part == REQUEST_MALFORMED || part == REQUEST_INCOMPLETE)
            break;
        if (part == REQUEST_HEAD) {
            if (!check_head(inspector, &http->reader.head))
                break;
            handle_upgrade(http, next);
            http->requests++;
        }
        cleared += used;
    }
    return cleared;
}

static void read_server(struct inspector *inspector, const uint8_t *bytes, size_t size)
{
    struct http *http = (struct http *)inspector;
    for (size_t i = 0; i < size && inspector->awaits_server; i++) {
        const bool matches = bytes[i] == (uint8_t)switching[http->switching_matched++];
        inspector->finished = matches && http->switching_matched == strlen(switching);
        inspector->awaits_server = matches && !inspector->finished;
    }
}

static void destroy(struct inspector *inspector)
{
    free(inspector);
}

struct inspector *http_inspector(const struct site *site)
{
    struct http *http = allocate(sizeof(*http));
    http->inspector = (struct inspector){.examine = examine,
                                         .read_server = read_server,
                                         .destroy = destroy,
                                         .site = site,
                                         .protocol = PROTOCOL_HTTP};
    request_reader_init(&http->reader);
    return &http->inspector;
}
