#include "enforcer/gate/wire/response.h"

#include <string.h>

enum {
    REJECT = -1,
    SKIP_BODY = 1,
};

static int on_head(llhttp_t *parser)
{
    struct response_reader *reader = parser->data;
    const int status = parser->status_code;
    const bool is_bare = reader->answers_head || status < HTTP_STATUS_OK ||
                         status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;
    /* Whoever reads the status decides what follows a 101. */
    parser->upgrade = 0;
    parser->flags |= is_bare ? F_SKIPBODY : 0;
    reader->head = (struct response_head){
        .status = status,
        .chunked = !is_bare && (parser->flags & F_CHUNKED),
        .ends_with_connection = llhttp_message_needs_eof(parser),
        .keeps_alive = llhttp_should_keep_alive(parser),
    };
    reader->in_body = true;
    if (parser->http_major != 1 || status < HTTP_STATUS_CONTINUE)
        return REJECT;
    return is_bare ? SKIP_BODY : HPE_OK;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct response_reader *reader = parser->data;
    reader->content = (struct span){bytes, size};
    return HPE_OK;
}

/* So that one part never holds the content of two chunks. */
static int on_chunk_end(llhttp_t *parser)
{
    const struct response_reader *reader = parser->data;
    return reader->content.size > 0 ? HPE_PAUSED : HPE_OK;
}

static int on_end(llhttp_t *parser)
{
    struct response_reader *reader = parser->data;
    reader->has_ended = true;
    return HPE_PAUSED;
}

void response_reader_init(struct response_reader *reader)
{
    static const llhttp_settings_t settings = {
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_chunk_complete = on_chunk_end,
        .on_message_complete = on_end,
    };
    *reader = (struct response_reader){0};
    llhttp_init(&reader->parser, HTTP_RESPONSE, &settings);
    reader->parser.data = reader;
}

/* Stops at the end of a chunk or a response. Returns how many bytes were parsed, or 0 for a fault.
 */
static size_t parse(struct response_reader *reader, const char *bytes, size_t size)
{
    reader->has_ended = false;
    const llhttp_errno_t result = llhttp_execute(&reader->parser, bytes, size);
    if (result != HPE_PAUSED)
        return result == HPE_OK && reader->in_body ? size : 0;
    const size_t parsed = (size_t)(llhttp_get_error_pos(&reader->parser) - bytes);
    llhttp_resume(&reader->parser);
    if (reader->has_ended) {
        reader->in_body = false;
        llhttp_reset(&reader->parser);
    }
    return parsed;
}

/* CR and LF come only as a pair, and no line is folded: a secret could hide across the fold. */
static bool may_follow(char previous, char byte)
{
    if (previous == '\r' || byte == '\n')
        return previous == '\r' && byte == '\n';
    return previous != '\n' || (byte != ' ' && byte != '\t');
}

static enum response_part read_head(struct response_reader *reader, const char *bytes, size_t size,
                                    size_t *used)
{
    static const char start[] = "HTTP/1.";
    while (reader->scanned < size) {
        const size_t at = reader->scanned++;
        if (at < strlen(start) ? bytes[at] != start[at] : !may_follow(bytes[at - 1], bytes[at]))
            return RESPONSE_MALFORMED;
        if (at >= RESPONSE_HEAD_MAX)
            return RESPONSE_MALFORMED;
        if (bytes[at] != '\n' || bytes[at - 2] != '\n')
            continue;
        reader->scanned = 0;
        *used = at + 1;
        const bool is_whole = parse(reader, bytes, *used) == *used && reader->content.size == 0;
        return is_whole ? RESPONSE_HEAD : RESPONSE_MALFORMED;
    }
    return RESPONSE_INCOMPLETE;
}

enum response_part response_read(struct response_reader *reader, const char *bytes, size_t size,
                                 size_t *used)
{
    *used = 0;
    reader->content = (struct span){bytes, 0};
    if (size == 0)
        return RESPONSE_INCOMPLETE;
    if (!reader->in_body)
        return read_head(reader, bytes, size, used);
    *used = parse(reader, bytes, size);
    return *used != 0 ? RESPONSE_BODY : RESPONSE_MALFORMED;
}
