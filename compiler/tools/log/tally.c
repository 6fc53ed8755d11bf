/* This file counts each record into the summary of its run. */
#include "compiler/tools/log/tally.h"

#include <stdlib.h>

#include "compiler/tools/log/words.h"

enum {
    MOST_WAITING = 256,
    MOST_BYTES = 56 << 20,
    BYTES_OF_A_ROW = 480, /* beside its description, in jansson */
    ROWS_ALWAYS_KEPT = 100
};

uint64_t count_in(const json_t *counts, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(counts, key));
}

static uint64_t bounded_sum(uint64_t one, uint64_t other)
{
    return one + other > INT64_MAX ? INT64_MAX : one + other;
}

static void add(json_t *counts, const char *key, uint64_t amount)
{
    json_t *count = json_object_get(counts, key);
    if (count == NULL)
        json_object_set_new(counts, key, json_integer((json_int_t)amount));
    else
        json_integer_set(count,
                         (json_int_t)bounded_sum((uint64_t)json_integer_value(count), amount));
}

static json_t *row_of(struct log_tally *tally, struct summary *summary, enum summary_table table,
                      const char *subject)
{
    if (summary->tables[table] == NULL)
        summary->tables[table] = json_object();
    json_t *rows = summary->tables[table];
    json_t *row = json_object_get(rows, subject);
    if (row == NULL && tally->size > MOST_BYTES && json_object_size(rows) >= ROWS_ALWAYS_KEPT) {
        subject = "(others: too many to tell apart; --records lists them)";
        row = json_object_get(rows, subject);
    }
    if (row != NULL)
        return row;
    row = json_object();
    add(row, "count", 0);
    json_object_set_new(rows, subject, row);
    summary->size += BYTES_OF_A_ROW + strlen(subject);
    tally->size += BYTES_OF_A_ROW + strlen(subject);
    return row;
}

static void copy_time(char *out, size_t size, const struct value *record)
{
    const char *time = text_in(record, "time");
    const size_t length = strnlen(time, size);
    *(char *)mempcpy(out, time, length < size ? length : 0) = '\0';
}

static struct summary *summary_of(struct log_tally *tally, const struct value *record)
{
    const char *run = text_in(record, "run");
    if (tally->running == NULL)
        tally->running = json_object();
    const json_t *known = json_object_get(tally->running, run);
    if (known != NULL) /* NOLINTNEXTLINE(performance-no-int-to-ptr): jansson holds no pointers */
        return (struct summary *)(intptr_t)json_integer_value(known);
    struct summary *summary = allocate(sizeof(*summary));
    memcpy(summary->run, run, RUN_DIGITS);
    copy_time(summary->first, sizeof(summary->first), record);
    json_object_set_new(tally->running, run, json_integer((intptr_t)summary));
    *(tally->newest == NULL ? &tally->oldest : &tally->newest->next) = summary;
    return tally->newest = summary;
}

/* Returns SUMMARY_TABLES for none. A question has none, since its answer is counted. */
static enum summary_table table_for(const struct value *record, const char *event)
{
    static const struct {
        const char *event;
        enum summary_table table;
    } tables[] = {
        {"run", TABLE_COMMANDS},     {"connect", TABLE_HOSTS},  {"listen", TABLE_HOSTS},
        {"request", TABLE_REQUESTS}, {"read", TABLE_READ},      {"write", TABLE_WRITTEN},
        {"limit", TABLE_LIMITS_HIT}, {"answer", TABLE_ANSWERS}, {"response", TABLE_RESPONSES},
        {"joined", TABLE_JOINED},
    };
    if (has_text(record, "verdict", "deny"))
        return TABLE_REFUSED;
    if (has_text(record, "verdict", "ask"))
        return SUMMARY_TABLES;
    if (*text_in(record, "cause") != '\0' &&
        (strcmp(event, "connect") == 0 || strcmp(event, "request") == 0))
        return TABLE_FAILED;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (strcmp(event, tables[i].event) == 0)
            return tables[i].table;
    return SUMMARY_TABLES;
}

static void tally_event(struct log_tally *tally, struct summary *summary,
                        const struct value *record)
{
    struct arena *arena = &tally->scratch;
    const char *event = text_in(record, "event");
    const uint64_t count = number_in(record, "count") > 0 ? number_in(record, "count") : 1;
    const enum summary_table table = table_for(record, event);
    if (strcmp(event, "lost") == 0)
        summary->lost = bounded_sum(summary->lost, count);
    if (strcmp(event, "close") == 0) {
        json_t *row = row_of(tally, summary, TABLE_HOSTS, words_subject(arena, record));
        add(row, "sent", number_in(record, "sent"));
        add(row, "received", number_in(record, "received"));
    }
    if (table == SUMMARY_TABLES)
        return;
    const char *subject = words_subject(arena, record);
    if (*text_in(record, "cause") != '\0' || table == TABLE_LIMITS_HIT)
        subject = arena_format(arena, "%s %s (%s)", words_quoted(arena, event), subject,
                               words_reason(arena, record));
    if (table == TABLE_ANSWERS)
        subject = arena_format(arena, "%s (%s)", subject, words_answer(arena, record));
    add(row_of(tally, summary, table, subject), "count", count);
}

static bool is_over(const struct summary *summary)
{
    return summary->exit != NULL || summary->refusal != NULL;
}

static void hand_on(struct log_tally *tally, struct summary *summary)
{
    tally->take(tally->context, summary);
    tally->waiting -= is_over(summary);
    tally->size -= summary->size;
    for (size_t i = 0; i < SUMMARY_TABLES; i++)
        json_decref(summary->tables[i]);
    free(summary->start);
    free(summary->exit);
    free(summary->refusal);
    free(summary);
}

/* Runs keep their order, unless too many would have to wait for one that goes on. */
static void hand_on_finished(struct log_tally *tally)
{
    const bool overtakes = tally->waiting > MOST_WAITING || tally->size > MOST_BYTES / 2;
    struct summary *kept = NULL;
    struct summary **link = &tally->oldest;
    while (*link != NULL && (overtakes || is_over(*link))) {
        struct summary *summary = *link;
        if (is_over(summary)) {
            *link = summary->next;
            hand_on(tally, summary);
        } else {
            kept = summary;
            link = &summary->next;
        }
    }
    if (*link == NULL)
        tally->newest = kept;
}

static void keep_line(char **line, const struct entry *entry)
{
    free(*line);
    *line = memcpy(allocate(entry->size + 1), entry->text, entry->size);
}

void tally_record(struct log_tally *tally, const struct entry *entry)
{
    const struct value *record = entry->record;
    const char *event = text_in(record, "event");
    struct summary *summary = summary_of(tally, record);
    copy_time(summary->last, sizeof(summary->last), record);
    if (strcmp(event, "start") == 0) {
        keep_line(&summary->start, entry);
    } else if (strcmp(event, "exit") == 0 || strcmp(event, "refused") == 0) {
        keep_line(strcmp(event, "exit") == 0 ? &summary->exit : &summary->refusal, entry);
        json_object_del(tally->running, summary->run);
        tally->waiting++;
        hand_on_finished(tally);
    } else {
        tally_event(tally, summary, record);
        arena_clear(&tally->scratch);
    }
}

void tally_finish(struct log_tally *tally)
{
    while (tally->oldest != NULL) {
        struct summary *summary = tally->oldest;
        tally->oldest = summary->next;
        hand_on(tally, summary);
    }
    json_decref(tally->running);
    arena_free(&tally->scratch);
}
