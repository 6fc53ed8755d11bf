/* This file splits a log's bytes into lines of bounded length, and parses each as a record. */
#include "compiler/tools/log/log_reader.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/formats/audit_chain.h"

enum {
    LONGEST_LINE = 4 << 20,
    RUN_DIGITS = 16
};

const char *text_in(const json_t *record, const char *key)
{
    const char *text = json_string_value(json_object_get(record, key));
    return text == NULL ? "" : text;
}

uint64_t number_in(const json_t *record, const char *key)
{
    const json_int_t number = json_integer_value(json_object_get(record, key));
    return number < 0 ? 0 : (uint64_t)number;
}

bool has_text(const json_t *record, const char *key, const char *text)
{
    return strcmp(text_in(record, key), text) == 0;
}

static json_t *parse(const char *text, size_t size)
{
    json_t *record = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    const char *run = text_in(record, "run");
    if (strspn(run, "0123456789abcdef") == RUN_DIGITS && run[RUN_DIGITS] == '\0' &&
        *text_in(record, "time") != '\0' && *text_in(record, "event") != '\0' &&
        json_is_integer(json_object_get(record, "seq")))
        return record;
    json_decref(record);
    return NULL;
}

static void complain(const struct log_reader *reader, const char *problem)
{
    reader->take(reader->context, &(struct entry){.line = reader->lines, .problem = problem});
}

/* The limits in a record have a member `time` too, but only a record's own is a string. */
static const char *last_opening(const char *text, size_t size)
{
    static const char opening[] = CHAIN_OPENING "\"";
    const char *last = text;
    for (const char *next = text; next != NULL && next < text + size;) {
        last = next;
        next = memmem(next + 1, (size_t)(text + size - next - 1), opening, strlen(opening));
    }
    return last;
}

/* After a write that a full disk cut short, the next record goes on in the same line. */
static void take_line(const struct log_reader *reader, const char *text, size_t size)
{
    const char *start = last_opening(text, size);
    struct entry entry = {reader->lines, start, size - (size_t)(start - text), NULL, NULL};
    if (start != text)
        complain(reader, "a record is cut short");
    entry.record = parse(entry.text, entry.size);
    if (entry.record == NULL)
        entry.problem = "this is not an audit record";
    reader->take(reader->context, &entry);
    json_decref(entry.record);
}

static void hold(struct log_reader *reader, const char *bytes, size_t size)
{
    reader->too_long |= size > LONGEST_LINE - reader->size;
    if (reader->too_long)
        return;
    char *held = realloc(reader->held, reader->size + size + 1);
    reader->too_long = held == NULL;
    if (held == NULL)
        return;
    reader->held = held;
    memcpy(held + reader->size, bytes, size);
    reader->size += size;
}

void log_reader_feed(struct log_reader *reader, const char *bytes, size_t size)
{
    const char *const end = bytes + size;
    for (const char *line_end; (line_end = memchr(bytes, '\n', (size_t)(end - bytes))) != NULL;) {
        hold(reader, bytes, (size_t)(line_end - bytes));
        reader->lines++;
        if (reader->too_long)
            complain(reader, "this line is too long for a record");
        else
            take_line(reader, reader->held, reader->size);
        reader->size = 0;
        reader->too_long = false;
        bytes = line_end + 1;
    }
    hold(reader, bytes, (size_t)(end - bytes));
}

void log_reader_end(struct log_reader *reader)
{
    reader->lines++;
    if (reader->size > 0 || reader->too_long)
        complain(reader, "the last record is cut short");
    free(reader->held);
    reader->held = NULL;
}
