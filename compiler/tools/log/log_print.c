/* This file prints the records of an audit log, and the tables that sum a run up. */
#include "compiler/tools/log/log_print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/tools/log/words.h"
#include "enforcer/lib/base/system.h"

enum {
    MOST_ROWS = 10
};

struct page {
    struct arena arena;
    FILE *out;
    bool all;
};

struct row {
    const char *subject;
    const json_t *counts;
};

void print_json(const json_t *value, FILE *out)
{
    FREEING char *const text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
    for (const char *next = text; next != NULL && *next != '\0'; next++)
        (void)(*next == '\x7f' ? fputs("\\u007F", out) : fputc(*next, out));
    (void)fputc('\n', out);
}

void print_record(const json_t *record, FILE *out)
{
    struct arena arena = {0};
    (void)fprintf(out, "%s\n", words_record(&arena, record));
    arena_free(&arena);
}

static void print_fact(struct page *page, const char *label, const char *text)
{
    (void)fprintf(page->out, "  %-9s %s\n", label, shown(&page->arena, text));
}

static const char *amount_in(struct page *page, const json_t *object, const char *key,
                             enum quantity_kind kind)
{
    if (!json_is_integer(json_object_get(object, key)))
        return "unknown";
    return words_amount(&page->arena, kind, number_in(object, key));
}

static const char *layers_in(struct page *page, const json_t *start)
{
    struct buffer list = {.arena = &page->arena};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(start, "layers"), name, value)
        if (!json_is_false(value)) {
            buffer_add(&list, list.bytes.count == 0 ? "" : ", ");
            buffer_add(&list, name);
        }
    return arena_format(&page->arena, "%s (%s)", buffer_text(&list), text_in(start, "mode"));
}

static void print_start(struct page *page, const json_t *start)
{
    const json_t *notes = json_object_get(start, "notes");
    if (!json_is_object(start)) {
        print_fact(page, "command", "unknown: there is no start record");
        return;
    }
    print_fact(page, "command", words_command(&page->arena, start, "command"));
    print_fact(page, "in", words_quoted(&page->arena, text_in(start, "directory")));
    print_fact(page, "bundle", text_in(start, "bundle"));
    print_fact(page, "layers", layers_in(page, start));
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (json_is_string(json_array_get(notes, i)))
            print_fact(page, "note", json_string_value(json_array_get(notes, i)));
}

static void print_exit(struct page *page, const json_t *exit)
{
    const json_t *usage = json_object_get(exit, "usage");
    if (!json_is_object(exit)) {
        print_fact(page, "ended",
                   "there is no exit record: the run is not over, or the log was cut");
        return;
    }
    print_fact(page, "ended",
               arena_format(&page->arena, "after %s: %s",
                            amount_in(page, usage, "wall_ms", QUANTITY_DURATION),
                            words_ending(&page->arena, exit)));
    print_fact(page, "used",
               arena_format(&page->arena, "CPU %s, memory %s%s, disk read %s, written %s",
                            amount_in(page, usage, "cpu_ms", QUANTITY_DURATION),
                            amount_in(page, usage, "peak_memory", QUANTITY_BYTES),
                            has_text(usage, "peak_memory_of", "cgroup") ? "" : " (largest process)",
                            amount_in(page, usage, "disk_read", QUANTITY_BYTES),
                            amount_in(page, usage, "disk_written", QUANTITY_BYTES)));
}

static int most_frequent_first(const void *left, const void *right)
{
    const struct row *rows[] = {left, right};
    const uint64_t counts[] = {number_in(rows[0]->counts, "count"),
                               number_in(rows[1]->counts, "count")};
    if (counts[0] == counts[1])
        return strcmp(rows[0]->subject, rows[1]->subject);
    return counts[0] > counts[1] ? -1 : 1;
}

static void print_row(struct page *page, const struct row *row)
{
    (void)fprintf(page->out, "  %7" PRIu64 "  %s", number_in(row->counts, "count"), row->subject);
    if (json_object_get(row->counts, "sent") != NULL)
        (void)fprintf(page->out, "  sent %s, received %s",
                      amount_in(page, row->counts, "sent", QUANTITY_BYTES),
                      amount_in(page, row->counts, "received", QUANTITY_BYTES));
    (void)fputc('\n', page->out);
}

static void print_table(struct page *page, const char *title, json_t *table)
{
    const size_t count = json_object_size(table);
    if (count == 0)
        return;
    struct row *rows = arena_alloc(&page->arena, count, sizeof(*rows));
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

static void print_limit(struct page *page, const struct limit_format *format, const json_t *limit)
{
    const uint64_t most = number_in(limit, "limit");
    (void)fprintf(page->out, "    %-10s  %s of %s", format->name,
                  amount_in(page, limit, "used", format->quantity),
                  amount_in(page, limit, "limit", format->quantity));
    if (most > 0 && json_is_integer(json_object_get(limit, "used")))
        (void)fprintf(page->out, " (%.0f%%)",
                      100 * (double)number_in(limit, "used") / (double)most);
    (void)fputs(json_is_true(json_object_get(limit, "approximated")) ? ", approximated\n" : "\n",
                page->out);
}

static void print_limits(struct page *page, const json_t *limits)
{
    if (json_object_size(limits) > 0)
        (void)fputs("\n  Use against limits\n", page->out);
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
        if (json_object_get(limits, limit_formats[kind].name) != NULL)
            print_limit(page, &limit_formats[kind],
                        json_object_get(limits, limit_formats[kind].name));
}

void print_summary(const json_t *summary, bool all, FILE *out)
{
    static const char *const tables[][2] = {
        {"Commands", "commands"},
        {"Hosts", "hosts"},
        {"Requests", "requests"},
        {"Files read", "read"},
        {"Files written", "written"},
        {"Refused", "refused"},
        {"Allowed, but failed", "failed"},
        {"Limits hit", "limits_hit"},
        {"Answers", "answers"},
    };
    struct page page = {.out = out, .all = all};
    const json_t *exit = json_object_get(summary, "exit");
    (void)fprintf(out, "Run %s, %s\n", text_in(summary, "run"),
                  words_quoted(&page.arena, text_in(summary, "first")));
    print_start(&page, json_object_get(summary, "start"));
    print_exit(&page, exit);
    if (number_in(summary, "lost") > 0)
        print_fact(&page, "lost",
                   arena_format(&page.arena, "%" PRIu64 " events, in a flood",
                                number_in(summary, "lost")));
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        print_table(&page, tables[i][0], json_object_get(summary, tables[i][1]));
    print_limits(&page, json_object_get(exit, "limits"));
    arena_free(&page.arena);
}
