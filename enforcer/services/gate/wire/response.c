/*
 * This file parses a server's HTTP response, and writes its head in normal form. The gate calls it
 * on hostile bytes, without privilege.
 */
#include "enforcer/services/gate/wire/response.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "enforcer/services/gate/wire/head.h"

static const char version[] = "HTTP/1.";
static const char not_http[] = "the server's answer is not HTTP/1" RESPONSE_REMEDY;

/* What a head's fields say about its body and its connection. */
struct framing {
    bool has_length;
    uint64_t length;
    bool has_coding;
    bool chunked;
    bool closes;
    bool stays;
};

static enum response_part malformed(struct response_reader *reader, const char *fault)
{
    reader->fault = fault;
    return RESPONSE_MALFORMED;
}

/* Takes digits off `text`. Returns false if there is none, or the number is absurd. */
static bool take_number(struct span *text, unsigned base, uint64_t *number)
{
    const size_t before = text->size;
    for (*number = 0; text->size > 0; *text = span_after(*text, 1)) {
        const int digit = tolower((unsigned char)text->text[0]);
        if (!(base == 16 ? isxdigit(digit) : isdigit(digit)))
            break;
        if (*number > INT64_MAX / 16)
            return false;
        *number = *number * base + (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return text->size < before;
}

int response_status(struct span line)
{
    const size_t start = strlen("HTTP/1.1 ");
    if (line.size <= start || memcmp(line.text, version, strlen(version)) != 0 ||
        !isdigit((unsigned char)line.text[start - 2]) || line.text[start - 1] != ' ')
        return 0;
    struct span rest = span_after(line, start);
    uint64_t status = 0;
    const bool is_status = take_number(&rest, 10, &status) && line.size - rest.size == start + 3;
    return is_status && status >= HTTP_STATUS_CONTINUE ? (int)status : 0;
}

/* A length may be repeated, in one field or in several, if it stays the same. */
static bool note_length(struct framing *framing, struct span list)
{
    do {
        struct span item = span_trim(span_take_until(&list, ','));
        uint64_t length = 0;
        if (!take_number(&item, 10, &length) || item.size > 0 ||
            (framing->has_length && length != framing->length))
            return false;
        framing->has_length = true;
        framing->length = length;
    } while (list.size > 0);
    return true;
}

static void note_field(struct framing *framing, const struct header *header)
{
    if (span_is(header->name, "connection")) {
        framing->closes |= header_lists(header, "close");
        framing->stays |= header_lists(header, "keep-alive");
    } else if (span_is(header->name, "transfer-encoding")) {
        framing->has_coding = true;
        for (struct span list = header->value; list.size > 0;)
            framing->chunked = span_is(span_trim(span_take_until(&list, ',')), "chunked");
    }
}

static char *put_text(char *out, struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        *out++ = (char)(text.text[i] == '\r' || text.text[i] == '\0' ? ' ' : text.text[i]);
    return out;
}

static struct span take_line(struct span *rest)
{
    struct span line = span_take_until(rest, '\n');
    line.size -= line.size > 0 && line.text[line.size - 1] == '\r';
    return line;
}

/* Writes the next field on one line. If it has no name, the header's `line` is empty. */
static struct header unfold_field(struct span *rest, char *start)
{
    struct span line = take_line(rest);
    const bool has_colon = memchr(line.text, ':', line.size) != NULL;
    char *out = put_text(start, span_take_until(&line, ':'));
    const struct span name = span_trim((struct span){start, (size_t)(out - start)});
    out = (char *)memmove(start, name.text, name.size) + name.size;
    *out++ = ':';
    out = put_text(out, line);
    while (rest->size > 0 && isblank((unsigned char)rest->text[0])) {
        *out++ = ' ';
        out = put_text(out, span_trim(take_line(rest)));
    }
    out = mempcpy(out, "\r\n", 2);
    struct header header;
    (void)head_take_header(&(struct span){start, (size_t)(out - start)}, &header);
    if (!has_colon || name.size == 0)
        header = (struct header){.line = {start, 0}, .name = {start, 0}};
    return header;
}

/* Writes a head in normal form, with at most one length. Returns no text if its lengths are bad. */
static struct span normalise(struct span rest, struct framing *framing)
{
    /* A line grows by at most one byte in two, and the length's line is written anew. */
    static char text[2 * RESPONSE_HEAD_MAX];
    char *out = mempcpy(put_text(text, take_line(&rest)), "\r\n", 2);
    bool has_good_length = true;
    while (rest.size > 0) {
        const struct header header = unfold_field(&rest, out);
        note_field(framing, &header);
        if (span_is(header.name, "content-length"))
            has_good_length &= note_length(framing, header.value);
        else
            out += header.line.size;
    }
    framing->has_length &= !framing->has_coding;
    if (framing->has_length)
        out += snprintf(out, sizeof(text) - (size_t)(out - text), "Content-Length: %" PRIu64 "\r\n",
                        framing->length);
    out = mempcpy(out, "\r\n", 2);
    return (struct span){text, has_good_length || framing->has_coding ? (size_t)(out - text) : 0};
}

static enum response_part parse_head(struct response_reader *reader, struct span text)
{
    struct framing framing = {0};
    const int status = response_status(text);
    if (status == 0)
        return malformed(reader, not_http);
    const struct span normal = normalise(text, &framing);
    if (normal.size == 0)
        return malformed(reader, "the server's `Content-Length` is not one number" RESPONSE_REMEDY);

    const bool is_bare = reader->answers_head || status < HTTP_STATUS_OK ||
                         status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;
    const bool is_unsized = !is_bare && !framing.chunked && !framing.has_length;
    const bool is_old = text.text[strlen(version)] == '0';
    reader->head = (struct response_head){
        .text = normal,
        .status = status,
        .chunked = !is_bare && framing.chunked,
        .ends_with_connection = is_unsized,
        .keeps_alive = !is_unsized && !framing.closes && (!is_old || framing.stays),
    };
    reader->left = is_unsized ? UINT64_MAX : !is_bare && framing.has_length ? framing.length : 0;
    reader->next_line = CHUNK_SIZE;
    reader->in_body = reader->head.chunked || reader->left > 0;
    return RESPONSE_HEAD;
}

static enum response_part read_head(struct response_reader *reader, const char *bytes, size_t size,
                                    size_t *used)
{
    while (reader->scanned < size) {
        const size_t at = reader->scanned++;
        if (at < strlen(version) && bytes[at] != version[at])
            return malformed(reader, not_http);
        if (at >= RESPONSE_HEAD_MAX)
            return malformed(reader,
                             "the head of the server's answer is over 128 KiB" RESPONSE_REMEDY);
        if (bytes[at] != '\n' || bytes[at - (bytes[at - 1] == '\r' ? 2 : 1)] != '\n')
            continue;
        reader->scanned = 0;
        *used = at + 1;
        return parse_head(reader, (struct span){bytes, *used});
    }
    return RESPONSE_INCOMPLETE;
}

static bool take_chunk_line(struct response_reader *reader, struct span line)
{
    if (reader->next_line == CHUNK_TRAILER) {
        reader->in_body = line.size > 0;
        return true;
    }
    if (reader->next_line == CHUNK_END) {
        reader->next_line = CHUNK_SIZE;
        return line.size == 0;
    }
    struct span size = span_trim(span_take_until(&line, ';'));
    const bool is_size = take_number(&size, 16, &reader->left) && size.size == 0;
    reader->next_line = reader->left > 0 ? CHUNK_END : CHUNK_TRAILER;
    return is_size;
}

static enum response_part read_chunk_line(struct response_reader *reader, const char *bytes,
                                          size_t size, size_t *used)
{
    static const char fault[] =
        "the chunks of the server's answer are not well framed" RESPONSE_REMEDY;
    const char *end = memchr(bytes + reader->scanned, '\n', size - reader->scanned);
    reader->scanned = end == NULL ? size : 0;
    if (end == NULL)
        return size > RESPONSE_HEAD_MAX ? malformed(reader, fault) : RESPONSE_INCOMPLETE;
    *used = (size_t)(end - bytes) + 1;
    return take_chunk_line(reader, take_line(&(struct span){bytes, *used}))
               ? RESPONSE_BODY
               : malformed(reader, fault);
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
    if (reader->left == 0)
        return read_chunk_line(reader, bytes, size, used);
    *used = reader->content.size = MIN(size, reader->left);
    reader->left -= *used;
    reader->in_body = reader->head.chunked || reader->left > 0;
    return RESPONSE_BODY;
}
