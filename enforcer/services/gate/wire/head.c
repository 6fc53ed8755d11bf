/*
 * This file splits an HTTP head into lines, headers and list items. The gate calls it on hostile
 * bytes, without privilege.
 */
#include "enforcer/services/gate/wire/head.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

struct span span_after(struct span span, size_t size)
{
    const size_t skipped = MIN(size, span.size);
    return (struct span){span.text + skipped, span.size - skipped};
}

struct span span_trim(struct span span)
{
    while (span.size > 0 && isspace((unsigned char)span.text[0]))
        span = span_after(span, 1);
    while (span.size > 0 && isspace((unsigned char)span.text[span.size - 1]))
        span.size--;
    return span;
}

struct span span_take_until(struct span *rest, char separator)
{
    const char *end = memchr(rest->text, separator, rest->size);
    const struct span taken = {rest->text, end != NULL ? (size_t)(end - rest->text) : rest->size};
    *rest = span_after(*rest, taken.size + 1);
    return taken;
}

struct span head_take_line(struct span *rest)
{
    const char *start = span_take_until(rest, '\n').text;
    return (struct span){start, (size_t)(rest->text - start)};
}

bool head_take_header(struct span *rest, struct header *header)
{
    struct span line = header->line = head_take_line(rest);
    header->name = span_take_until(&line, ':');
    header->value = span_trim(line);
    return header->line.size > strlen("\r\n");
}

static bool reads_as(struct span span, const char *name)
{
    if (span.size != strlen(name))
        return false;
    for (size_t i = 0; i < span.size; i++)
        if ((span.text[i] == '_' ? '-' : tolower((unsigned char)span.text[i])) != name[i])
            return false;
    return true;
}

bool header_is(const struct header *header, const char *name)
{
    return reads_as(header->name, name);
}

bool header_lists(const struct header *header, const char *item)
{
    for (struct span rest = header->value; rest.size > 0;)
        if (reads_as(span_trim(span_take_until(&rest, ',')), item))
            return true;
    return false;
}
