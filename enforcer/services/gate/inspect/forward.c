/*
 * This file rewrites the head of each plain HTTP request for an upstream proxy. It runs in the
 * gate, which has no privilege.
 */
#include "enforcer/services/gate/inspect/forward.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/http_rules.h"
#include "enforcer/services/gate/wire/head.h"

enum {
    HTTP_PORT = 80
};

struct forwarder *forwarder_new(const struct proxy *proxy)
{
    struct forwarder *forwarder = allocate(sizeof(*forwarder));
    *forwarder = (struct forwarder){.proxy = proxy};
    request_reader_init(&forwarder->reader);
    return forwarder;
}

static bool put(struct buffer *out, struct span span)
{
    return buffer_append(out, span.text, span.size);
}

/* What follows the host and port. The inspector lets through a path, `*` or an http:// URL. */
static struct span path_of(struct span target)
{
    if (target.text[0] != '/')
        target = span_after(target, strlen("http://"));
    while (target.size > 0 && target.text[0] != '/' && target.text[0] != '?')
        target = span_after(target, 1);
    return target;
}

/* The proxy goes where the target says, so its host and port are the site's, never the client's. */
static bool put_head(const struct forwarder *forwarder, const struct site *site, struct span rest,
                     struct buffer *out)
{
    const struct request_head *head = &forwarder->reader.head;
    const char *credentials = forwarder->proxy->credentials;
    FREEING char *const start =
        site->port == HTTP_PORT
            ? format_text("%s http://%s", head->method, site->name)
            : format_text("%s http://%s:%u", head->method, site->name, site->port);
    bool fits = put(out, span_of(start)) && put(out, path_of(head->target)) &&
                put(out, span_of(head->is_old ? " HTTP/1.0\r\n" : " HTTP/1.1\r\n"));
    if (*credentials != '\0')
        fits = fits && put(out, span_of("Proxy-Authorization: Basic ")) &&
               put(out, span_of(credentials)) && put(out, span_of("\r\n"));
    head_take_line(&rest);
    for (struct header header; fits && head_take_header(&rest, &header);)
        if (!header_is(&header, "proxy-authorization"))
            fits = put(out, header.line);
    return fits && put(out, span_of("\r\n"));
}

/* Returns the size of the head as it then is. */
static size_t rewrite_head(const struct forwarder *forwarder, struct inspector *inspector,
                           struct buffer *held, struct span head)
{
    if (forwarder->proxy->credentials[0] != '\0' && method_echoes(forwarder->reader.head.method)) {
        inspector->refusal = CAUSE_AMBIGUOUS;
        inspector->detail = "TRACE and TRACK would send the proxy's login back";
        return head.size;
    }
    struct buffer new_head = {0};
    const bool fits = put_head(forwarder, inspector->site, head, &new_head) &&
                      buffer_replace(held, forwarder->done, head.size, &new_head);
    const size_t size = fits ? new_head.size : head.size;
    buffer_free(&new_head);
    if (!fits)
        inspector->refusal = CAUSE_EXHAUSTED;
    return size;
}

void forwarder_rewrite(struct forwarder *forwarder, struct inspector *inspector,
                       struct buffer *held, size_t *cleared)
{
    if (inspector->finished) /* it has become a WebSocket */
        forwarder->done = *cleared;
    while (forwarder->done < *cleared && inspector->refusal == CAUSE_NONE) {
        const char *next = (const char *)held->bytes + forwarder->done;
        size_t used = 0;
        const enum request_part part =
            request_read(&forwarder->reader, next, *cleared - forwarder->done, &used);
        size_t size = used;
        if (part == REQUEST_HEAD)
            size = rewrite_head(forwarder, inspector, held, (struct span){next, used});
        else if (part != REQUEST_BODY)
            inspector->refusal = CAUSE_MALFORMED;
        *cleared = *cleared - used + size;
        forwarder->done += size;
    }
}
