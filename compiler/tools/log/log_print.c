/* This file prints the records of an audit log, and the tables that sum a run up. */
#include "compiler/tools/log/log_print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/tools/log/words.h"
#include "enforcer/lib/base/printable.h"

enum {
    MOST_ROWS = 10
};

struct page {
    struct arena *arena;
    FILE *out;
    bool all;
};

static const char *const table_names[SUMMARY_TABLES][2] = {
    [TABLE_COMMANDS] = {"Commands", "commands"},
    [TABLE_HOSTS] = {"Hosts", "hosts"},
    [TABLE_REQUESTS] = {"Requests", "requests"},
    [TABLE_READ] = {"Files read", "read"},
    [TABLE_WRITTEN] = {"Files written", "written"},
    [TABLE_REFUSED] = {"Refused", "refused"},
    [TABLE_FAILED] = {"Allowed, but failed", "failed"},
    [TABLE_LIMITS_HIT] = {"Limits hit", "limits_hit"},
    [TABLE_ANSWERS] = {"Answers", "answers"},
    [TABLE_RESPONSES] = {"Responses", "responses"},
    [TABLE_JOINED] = {"Joined commands", "joined"},
};

struct row {
    const char *subject;
    const json_t *counts;
};

static void put_escaped(uint32_t code, FILE *out)
{
    if (code > 0xffff)
        (void)fprintf(out, "\\u%04X", 0xd800 + ((code - 0x10000) >> 10));
    (void)fprintf(out, "\\u%04X", code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
}

/* In valid JSON a control character can only be white space, and the others are within strings. */
static void put_json_text(const char *text, size_t size, FILE *out)
{
    for (const char *const end = text + size; text < end;) {
        const char *plain = text;
        while (text < end && (uint8_t)*text >= ' ' && (uint8_t)*text <= '~')
            text++;
        (void)fwrite(plain, 1, (size_t)(text - plain), out);
        uint32_t code = 0;
        text += text < end ? utf8_decode(text, &code) : 0;
        if (code > '~')
            put_escaped(code, out);
    }
}

void print_json_text(const char *text, size_t size, FILE *out)
{
    put_json_text(text, size, out);
    (void)fputc('\n', out);
}

static void put_json(json_t *value, FILE *out)
{
    FREEING char *const text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    put_json_text(text == NULL ? "{}" : text, text == NULL ? 2 : strlen(text), out);
    json_decref(value);
}

void print_json(json_t *value, FILE *out)
{
    put_json(value, out);
    (void)fputc('\n', out);
}

void print_summary_json(const struct summary *summary, FILE *out)
{
    const char *const times[][2] = {{"first", summary->first}, {"last", summary->last}};
    const char *const records[][2] = {
        {"start", summary->start}, {"exit", summary->exit}, {"refusal", summary->refusal}};
    (void)fprintf(out, "{\"run\":\"%s\",\"lost\":%" PRIu64, summary->run, summary->lost);
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        (void)fprintf(out, ",\"%s\":", times[i][0]);
        put_json(json_string(times[i][1]), out);
    }
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        const char *text = records[i][1] == NULL ? "null" : records[i][1];
        (void)fprintf(out, ",\"%s\":", records[i][0]);
        put_json_text(text, strlen(text), out);
    }
    for (size_t i = 0; i < SUMMARY_TABLES; i++) {
        (void)fprintf(out, ",\"%s\":", table_names[i][1]);
        put_json(json_incref(summary->tables[i]), out);
    }
    (void)fputs("}\n", out);
}

static void print_fact(struct page *page, const char *label, const char *text)
{
    (void)fprintf(page->out, "  %-9s %s\n", label, shown(page->arena, text));
}

static const char *amount_in(struct page *page, const struct value *object, const char *key,
                             enum quantity_kind kind)
{
    if (!has_type(object, key, VALUE_INTEGER))
        return "unknown";
    return words_amount(page->arena, kind, number_in(object, key));
}

static const char *layers_in(struct page *page, const struct value *start)
{
    struct buffer list = {.arena = page->arena};
    EACH_VALUE(layer, member_of(start, "layers"))
        if (layer->type != VALUE_FALSE) {
            buffer_add(&list, list.bytes.count == 0 ? "" : ", ");
            buffer_add(&list, layer->key);
        }
    return arena_format(page->arena, "%s (%s)", buffer_text(&list), text_in(start, "mode"));
}

static void print_start(struct page *page, const struct value *start)
{
    if (start == NULL) {
        print_fact(page, "command", "unknown: there is no start record");
        return;
    }
    print_fact(page, "command", words_command(page->arena, start, "command"));
    print_fact(page, "in", words_quoted(page->arena, text_in(start, "directory")));
    static const char *const facts[] = {"host", "policy", "signer", "boundary", "bundle"};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (*text_in(start, facts[i]) != '\0')
            print_fact(page, facts[i], text_in(start, facts[i]));
    print_fact(page, "layers", layers_in(page, start));
    EACH_VALUE(note, member_of(start, "notes"))
        if (note->type == VALUE_TEXT)
            print_fact(page, "note", note->text);
}

static void print_refusal(struct page *page, const struct value *refusal)
{
    print_fact(page, "refused", text_in(refusal, "reason"));
    print_fact(page, "bundle", words_quoted(page->arena, text_in(refusal, "bundle_file")));
    print_fact(page, "in", words_quoted(page->arena, text_in(refusal, "directory")));
    print_fact(page, "host", text_in(refusal, "host"));
}

static void print_exit(struct page *page, const struct value *exit)
{
    const struct value *usage = member_of(exit, "usage");
    if (exit == NULL) {
        print_fact(page, "ended",
                   "there is no exit record: the run is not over, or the log was cut");
        return;
    }
    print_fact(page, "ended",
               arena_format(page->arena, "after %s: %s",
                            amount_in(page, usage, "wall_ms", QUANTITY_DURATION),
                            words_ending(page->arena, exit)));
    print_fact(page, "used",
               arena_format(page->arena, "CPU %s, memory %s%s, disk read %s, written %s",
                            amount_in(page, usage, "cpu_ms", QUANTITY_DURATION),
                            amount_in(page, usage, "peak_memory", QUANTITY_BYTES),
                            has_text(usage, "peak_memory_of", "cgroup") ? "" : " (largest process)",
                            amount_in(page, usage, "disk_read", QUANTITY_BYTES),
                            amount_in(page, usage, "disk_written", QUANTITY_BYTES)));
}

static int most_frequent_first(const void *left, const void *right)
{
    const struct row *rows[] = {left, right};
    const uint64_t counts[] = {count_in(rows[0]->counts, "count"),
                               count_in(rows[1]->counts, "count")};
    if (counts[0] == counts[1])
        return strcmp(rows[0]->subject, rows[1]->subject);
    return counts[0] > counts[1] ? -1 : 1;
}

static void print_row(struct page *page, const struct row *row)
{
    (void)fprintf(page->out, "  %7" PRIu64 "  %s", count_in(row->counts, "count"), row->subject);
    if (json_object_get(row->counts, "sent") != NULL)
        (void)fprintf(page->out, "  sent %s, received %s",
                      words_amount(page->arena, QUANTITY_BYTES, count_in(row->counts, "sent")),
                      words_amount(page->arena, QUANTITY_BYTES, count_in(row->counts, "received")));
    (void)fputc('\n', page->out);
}

static void print_table(struct page *page, const char *title, json_t *table)
{
    const size_t count = json_object_size(table);
    if (count == 0)
        return;
    struct row *rows = arena_alloc(page->arena, count, sizeof(*rows));
    struct row *next = rows;
    const char *subject = NULL;
    json_t *counts = NULL;
    json_object_foreach(table, subject, counts)
        *next++ = (struct row){subject, counts};
    qsort(rows, count, sizeof(*rows), most_frequent_first);

    const size_t listed = page->all || count <= MOST_ROWS ? count : MOST_ROWS;
    (void)fprintf(page->out, "\n  %s\n", title);
    for (size_t i = 0; i < listed; i++)
        print_row(page, &rows[i]);
    if (listed < count)
        (void)fprintf(page->out, "           and %zu more; --all lists them\n", count - listed);
}

static void print_limit(struct page *page, const struct limit_format *format,
                        const struct value *limit)
{
    const uint64_t most = number_in(limit, "limit");
    (void)fprintf(page->out, "    %-10s  %s of %s", format->name,
                  amount_in(page, limit, "used", format->quantity),
                  amount_in(page, limit, "limit", format->quantity));
    if (most > 0 && has_type(limit, "used", VALUE_INTEGER))
        (void)fprintf(page->out, " (%.0f%%)",
                      100 * (double)number_in(limit, "used") / (double)most);
    (void)fputs(has_type(limit, "approximated", VALUE_TRUE) ? ", approximated\n" : "\n", page->out);
}

static void print_limits(struct page *page, const struct value *limits)
{
    if (limits != NULL && limits->extent > 1)
        (void)fputs("\n  Use against limits\n", page->out);
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
        if (member_of(limits, limit_formats[kind].name) != NULL)
            print_limit(page, &limit_formats[kind], member_of(limits, limit_formats[kind].name));
}

static const struct value *parsed(struct value_parser *parser, const char *line)
{
    return line == NULL ? NULL : value_parse(parser, line, strlen(line));
}

void print_summary(struct arena *arena, const struct summary *summary, bool all, FILE *out)
{
    struct page page = {arena, out, all};
    struct value_parser parsers[2] = {0};
    const struct value *opening =
        parsed(&parsers[0], summary->refusal != NULL ? summary->refusal : summary->start);
    const struct value *exit = parsed(&parsers[1], summary->exit);
    (void)fprintf(out, "Run %s, %s\n", summary->run, words_quoted(arena, summary->first));
    /* A warm sandbox gets more labels after its start. */
    const char *labels = words_labels(arena, exit != NULL ? exit : opening);
    if (*labels != '\0')
        print_fact(&page, "labels", labels);
    if (summary->refusal != NULL) {
        print_refusal(&page, opening);
    } else {
        print_start(&page, opening);
        print_exit(&page, exit);
    }
    if (summary->lost > 0)
        print_fact(&page, "lost",
                   arena_format(arena, "%" PRIu64 " events, in a flood", summary->lost));
    for (size_t i = 0; i < SUMMARY_TABLES; i++)
        print_table(&page, table_names[i][0], summary->tables[i]);
    print_limits(&page, member_of(exit, "limits"));
    value_parser_free(&parsers[0]);
    value_parser_free(&parsers[1]);
}
