/*
 * This file drives llhttp over a client's bytes, and adds the checks against request smuggling. The
 * gate calls it on hostile bytes, without privilege.
 */
#include "enforcer/services/gate/wire/request.h"

#include <ctype.h>
#include <string.h>

enum {
    REJECT = -1
};

bool span_is(struct span span, const char *text)
{
    return span.size == strlen(text) && strncasecmp(span.text, text, span.size) == 0;
}

bool request_method_is(const struct request_head *head, const char *method)
{
    return strcmp(head->method, method) == 0;
}

/* Returns what a callback of llhttp's must. */
static int reject_if(struct request_reader *reader, bool is_faulty, const char *fault)
{
    if (is_faulty && reader->fault == NULL)
        reader->fault = fault;
    return is_faulty ? REJECT : HPE_OK;
}

/* Outside a body, CR and LF come only as a pair, and tab is the only other control character. */
static bool may_follow(char previous, char byte)
{
    if (previous == '\r' || byte == '\n')
        return previous == '\r' && byte == '\n';
    if (byte == ' ' || byte == '\t')
        return previous != '\n';
    return byte == '\r' || ((unsigned char)byte > ' ' && byte != '\x7f');
}

static bool check_framing(struct request_reader *reader, const char *end)
{
    for (; reader->unchecked < end; reader->unchecked++) {
        if (reject_if(reader, !may_follow(reader->last_framing, *reader->unchecked),
                      "the request has a bare CR or LF, a folded line or a control character"))
            return false;
        reader->last_framing = *reader->unchecked;
    }
    return true;
}

/* llhttp gets a head in one piece, so each of these sees a whole item. */
static int on_target(llhttp_t *parser, const char *text, size_t size)
{
    struct request_reader *reader = parser->data;
    reader->head.target = (struct span){text, size};
    return HPE_OK;
}

static int on_field(llhttp_t *parser, const char *text, size_t size)
{
    struct request_reader *reader = parser->data;
    reader->field = (struct span){text, size};
    reader->value = (struct span){text, 0};
    if (reject_if(reader, reader->in_body, "the request has trailers"))
        return REJECT;
    return reject_if(reader, memchr(text, ' ', size) != NULL, "a header's name has a space");
}

static int on_value(llhttp_t *parser, const char *text, size_t size)
{
    struct request_reader *reader = parser->data;
    while (size > 0 && (text[size - 1] == ' ' || text[size - 1] == '\t'))
        size--;
    reader->value = (struct span){text, size};
    return HPE_OK;
}

static int keep_once(struct request_reader *reader, struct span *kept, struct span value)
{
    const bool repeated = kept->text != NULL;
    *kept = value;
    return reject_if(reader, repeated, "the request has two `Host` or two `Upgrade` headers");
}

static int on_header(llhttp_t *parser)
{
    struct request_reader *reader = parser->data;
    if (span_is(reader->field, "host"))
        return keep_once(reader, &reader->head.host, reader->value);
    if (span_is(reader->field, "upgrade")) {
        reader->head.upgrade = reader->value;
        return keep_once(reader, &reader->head.upgrade_name, reader->field);
    }
    if (span_is(reader->field, "transfer-encoding"))
        return reject_if(reader, !span_is(reader->value, "chunked") || parser->http_minor != 1,
                         "the request has a transfer coding other than HTTP/1.1's `chunked`");
    return HPE_OK;
}

static int on_head(llhttp_t *parser)
{
    struct request_reader *reader = parser->data;
    struct request_head *head = &reader->head;
    head->has_body = (parser->flags & F_CHUNKED) || parser->content_length > 0;
    head->is_old = parser->http_minor == 0;
    reader->in_body = true;
    reader->has_read_head = true;
    /* Asking for an upgrade changes nothing: only the server's answer can. */
    parser->upgrade = 0;

    /* Many servers leave such a body unread, and then take it for the next request. */
    const bool is_fetch = request_method_is(head, "GET") || request_method_is(head, "HEAD");
    if (reject_if(reader, is_fetch && head->has_body, "a GET or HEAD request has a body"))
        return REJECT;
    return reject_if(reader, parser->http_major != 1, "the request is not in HTTP/1");
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct request_reader *reader = parser->data;
    if (!check_framing(reader, bytes))
        return REJECT;
    reader->unchecked = bytes + size;
    return HPE_OK;
}

static int on_end(llhttp_t *parser)
{
    struct request_reader *reader = parser->data;
    reader->in_body = false;
    return HPE_PAUSED;
}

void request_reader_init(struct request_reader *reader)
{
    static const llhttp_settings_t settings = {
        .on_url = on_target,
        .on_header_field = on_field,
        .on_header_value = on_value,
        .on_header_value_complete = on_header,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    *reader = (struct request_reader){.last_framing = '\n'};
    llhttp_init(&reader->parser, HTTP_REQUEST, &settings);
    reader->parser.data = reader;
}

/* Stops at the end of a request. Returns how many bytes were parsed, or 0 for a fault. */
static size_t parse(struct request_reader *reader, const char *bytes, size_t size)
{
    const llhttp_errno_t result = llhttp_execute(&reader->parser, bytes, size);
    if (result != HPE_PAUSED)
        return result == HPE_OK && reader->in_body ? size : 0;
    const size_t parsed = (size_t)(llhttp_get_error_pos(&reader->parser) - bytes);
    /* A server may ignore `Connection: close`, so what follows is read as a request too. */
    llhttp_reset(&reader->parser);
    return parsed;
}

static enum request_part parse_head(struct request_reader *reader, const char *bytes, size_t size)
{
    reader->head = (struct request_head){0};
    size_t length = 0;
    while (length + 1 < size && (isupper((unsigned char)bytes[length]) || bytes[length] == '-'))
        length++;
    if (reject_if(reader, length == 0 || length > REQUEST_METHOD_MAX || bytes[length] != ' ',
                  "the request does not start with a method of up to 20 capitals and hyphens"))
        return REQUEST_MALFORMED;
    memcpy(reader->head.method, bytes, length);

    /* llhttp knows a fixed list of methods, and reads all but CONNECT's requests alike. */
    const char *known = request_method_is(&reader->head, "CONNECT") ? "CONNECT" : "POST";
    const bool is_whole = llhttp_execute(&reader->parser, known, strlen(known)) == HPE_OK &&
                          parse(reader, bytes + length, size - length) == size - length;
    return is_whole ? REQUEST_HEAD : REQUEST_MALFORMED;
}

static enum request_part read_head(struct request_reader *reader, const char *bytes, size_t size,
                                   size_t *used)
{
    reader->unchecked = bytes + reader->scanned;
    while (reader->scanned < size) {
        const size_t end = ++reader->scanned;
        if (reject_if(reader, end > REQUEST_HEAD_MAX, "the request's head is over 128 KiB") ||
            !check_framing(reader, bytes + end))
            return REQUEST_MALFORMED;
        const bool ends_empty_line = bytes[end - 1] == '\n' && (end == 2 || bytes[end - 3] == '\n');
        if (!ends_empty_line)
            continue;
        reader->scanned = 0;
        *used = end;
        if (end == 2)
            return reader->has_read_head ? REQUEST_BODY : REQUEST_MALFORMED;
        return parse_head(reader, bytes, end);
    }
    return REQUEST_INCOMPLETE;
}

static enum request_part read_part(struct request_reader *reader, const char *bytes, size_t size,
                                   size_t *used)
{
    *used = 0;
    if (size == 0)
        return REQUEST_INCOMPLETE;
    if (!reader->in_body)
        return read_head(reader, bytes, size, used);
    reader->unchecked = bytes;
    *used = parse(reader, bytes, size);
    return *used != 0 && check_framing(reader, bytes + *used) ? REQUEST_BODY : REQUEST_MALFORMED;
}

enum request_part request_read(struct request_reader *reader, const char *bytes, size_t size,
                               size_t *used)
{
    const enum request_part part = read_part(reader, bytes, size, used);
    (void)reject_if(reader, part == REQUEST_MALFORMED,
                    "the request is not valid HTTP/1, or servers could disagree on where it ends");
    return part;
}
