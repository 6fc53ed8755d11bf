/* This file splits a log's bytes into lines of bounded length, and parses each as a record. */
#include "compiler/base/log/log_reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "compiler/base/text.h"
#include "enforcer/lib/formats/audit_chain.h"

enum {
    LONGEST_LINE = 4 << 20
};

/* The numbers of the records that one file has of one run. */
struct record_span {
    uint64_t file;
    uint64_t first;
    uint64_t last;
    json_int_t earlier; /* the index of the same run's span in a file before, or -1 */
};

static const struct value *parse(struct log_reader *reader, const char *text, size_t size)
{
    const struct value *record = value_parse(&reader->parser, text, size);
    const char *run = text_in(record, "run");
    const bool is_record = strspn(run, "0123456789abcdef") == RUN_DIGITS &&
                           run[RUN_DIGITS] == '\0' && *text_in(record, "time") != '\0' &&
                           *text_in(record, "event") != '\0' &&
                           has_type(record, "seq", VALUE_INTEGER);
    return is_record ? record : NULL;
}

/* Notes the record, and returns whether an earlier file had it. */
static bool is_repeat(struct log_reader *reader, const struct value *record)
{
    const char *run = text_in(record, "run");
    const uint64_t number = number_in(record, "seq");
    if (reader->seen == NULL)
        reader->seen = json_object();
    const json_t *known = json_object_get(reader->seen, run);
    const json_int_t latest = known == NULL ? -1 : json_integer_value(known);
    struct record_span *spans = (struct record_span *)reader->spans.items;
    for (json_int_t i = latest; i >= 0; i = spans[i].earlier)
        if (spans[i].file != reader->files && number >= spans[i].first && number <= spans[i].last)
            return true;
    if (latest >= 0 && spans[latest].file == reader->files && number == spans[latest].last + 1) {
        spans[latest].last = number;
    } else if (latest < 0 || spans[latest].file != reader->files) {
        json_object_set_new(reader->seen, run, json_integer((json_int_t)reader->spans.count));
        *APPEND(&reader->arena, reader->spans) =
            (struct record_span){reader->files, number, number, latest};
    }
    return false;
}

void log_reader_complain(const struct log_reader *reader, const char *problem)
{
    reader->take(reader->context,
                 &(struct entry){.file = reader->file, .line = reader->lines, .problem = problem});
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
    /* A label may be called `time` too. */
    static const char labels[] = "\"labels\":";
    const size_t before = (size_t)(last - text);
    return before >= strlen(labels) && memcmp(last - strlen(labels), labels, strlen(labels)) == 0
               ? last_opening(text, before)
               : last;
}

/* As in `Jan 31 09:00:00 host ambit: `. */
static bool is_syslog_prefix(const char *text, size_t size)
{
    return memchr(text, '{', size) == NULL && memmem(text, size, "ambit", strlen("ambit")) != NULL;
}

/* After a write that a full disk cut short, the next record may go on in the same line. */
static void take_line(struct log_reader *reader, const char *text, size_t size)
{
    struct entry entry = {reader->file, reader->lines, text, size, parse(reader, text, size), NULL};
    if (entry.record == NULL) {
        entry.text = last_opening(text, size);
        entry.size = size - (size_t)(entry.text - text);
        if (entry.text != text && !is_syslog_prefix(text, size - entry.size))
            log_reader_complain(reader, "a record is cut short");
        entry.record = parse(reader, entry.text, entry.size);
    }
    if (entry.record == NULL) {
        const size_t length = strlen(CHAIN_OPENING);
        const bool began = entry.size > length && memcmp(entry.text, CHAIN_OPENING, length) == 0;
        entry.problem = began && text[size - 1] != '}' ? "a record is cut short"
                                                       : "this is not an audit record";
    }
    if (entry.record == NULL || !reader->skips_repeats || !is_repeat(reader, entry.record))
        reader->take(reader->context, &entry);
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
            log_reader_complain(reader, "this line is too long for a record");
        else if (reader->size > 0)
            take_line(reader, reader->held, reader->size);
        reader->size = 0;
        reader->too_long = false;
        bytes = line_end + 1;
    }
    hold(reader, bytes, (size_t)(end - bytes));
}

void log_reader_end_file(struct log_reader *reader)
{
    reader->lines++;
    if (reader->size > 0 || reader->too_long)
        log_reader_complain(reader, "the last record is cut short");
    reader->files++;
    reader->lines = reader->size = 0;
    reader->too_long = false;
}

void log_reader_end(struct log_reader *reader)
{
    log_reader_end_file(reader);
    free(reader->held);
    value_parser_free(&reader->parser);
    json_decref(reader->seen);
    arena_free(&reader->arena);
    *reader = (struct log_reader){0};
}

const char *entry_place(struct arena *arena, const struct entry *entry)
{
    return arena_format(arena, "%s%sline %" PRIu64,
                        entry->file == NULL ? "" : shown(arena, entry->file),
                        entry->file == NULL ? "" : ": ", entry->line);
}
