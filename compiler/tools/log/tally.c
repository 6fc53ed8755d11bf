/* This file counts each record into the summary of its run. */
#include "compiler/tools/log/tally.h"

#include "compiler/tools/log/words.h"

static void add(json_t *object, const char *key, uint64_t amount)
{
    const uint64_t sum = number_in(object, key) + amount;
    json_object_set_new(object, key, json_integer(sum > INT64_MAX ? INT64_MAX : (json_int_t)sum));
}

static json_t *row_of(json_t *summary, const char *table, const char *subject)
{
    json_t *rows = json_object_get(summary, table);
    if (json_object_get(rows, subject) == NULL)
        json_object_set_new(rows, subject, json_pack("{s:i}", "count", 0));
    return json_object_get(rows, subject);
}

static json_t *summary_of(json_t *runs, const json_t *record)
{
    const char *run = text_in(record, "run");
    if (json_object_get(runs, run) == NULL)
        json_object_set_new(
            runs, run,
            json_pack(
                "{s:s, s:s, s:n, s:n, s:i, s:{}, s:{}, s:{}, s:{}, s:{}, s:{}, s:{}, s:{}, s:{}}",
                "run", run, "first", text_in(record, "time"), "start", "exit", "lost", 0,
                "commands", "hosts", "requests", "read", "written", "refused", "failed",
                "limits_hit", "answers"));
    return json_object_get(runs, run);
}

static const char *table_for(const json_t *record)
{
    static const char *const tables[][2] = {
        {"run", "commands"}, {"connect", "hosts"}, {"listen", "hosts"},     {"request", "requests"},
        {"read", "read"},    {"write", "written"}, {"limit", "limits_hit"}, {"answer", "answers"},
    };
    if (has_text(record, "verdict", "deny"))
        return "refused";
    if (has_text(record, "verdict", "ask"))
        return NULL; /* its answer is counted */
    if ((has_text(record, "event", "connect") || has_text(record, "event", "request")) &&
        *text_in(record, "cause") != '\0')
        return "failed";
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (has_text(record, "event", tables[i][0]))
            return tables[i][1];
    return NULL;
}

static void tally_event(struct arena *arena, json_t *summary, const json_t *record)
{
    const uint64_t count = number_in(record, "count") > 0 ? number_in(record, "count") : 1;
    const char *table = table_for(record);
    const char *subject = words_subject(arena, record);
    if (has_text(record, "event", "lost"))
        add(summary, "lost", count);
    if (has_text(record, "event", "close")) {
        add(row_of(summary, "hosts", subject), "sent", number_in(record, "sent"));
        add(row_of(summary, "hosts", subject), "received", number_in(record, "received"));
    }
    if (table == NULL)
        return;
    if (*text_in(record, "cause") != '\0' || has_text(record, "event", "limit"))
        subject = arena_format(arena, "%s %s (%s)", words_quoted(arena, text_in(record, "event")),
                               subject, words_reason(arena, record));
    if (has_text(record, "event", "answer"))
        subject = arena_format(arena, "%s (%s)", subject, words_answer(arena, record));
    add(row_of(summary, table, subject), "count", count);
}

void tally_record(json_t *runs, json_t *record)
{
    json_t *summary = summary_of(runs, record);
    json_object_set(summary, "last", json_object_get(record, "time"));
    if (has_text(record, "event", "start") || has_text(record, "event", "exit")) {
        json_object_set(summary, text_in(record, "event"), record);
        return;
    }
    struct arena arena = {0};
    tally_event(&arena, summary, record);
    arena_free(&arena);
}
