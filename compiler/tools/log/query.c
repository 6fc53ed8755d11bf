/*
 * This file filters the records of a log, and passes each on to be printed, summed up or verified.
 */
#include "compiler/tools/log/query.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/base/status.h"
#include "compiler/base/text.h"
#include "compiler/tools/log/log_print.h"
#include "compiler/tools/log/tally.h"
#include "compiler/tools/log/words.h"

enum {
    MOST_COMPLAINTS = 10
};

static bool is_recent(const struct query *query, const char *time)
{
    return query->since == NULL || strcmp(time, query->since) >= 0;
}

static bool is_selected(const struct query *query, const json_t *record)
{
    if (!is_recent(query, text_in(record, "time")) ||
        (query->denied && !has_text(record, "verdict", "deny")))
        return false;
    struct arena arena = {0};
    const char *event = arena_format(&arena, ",%s,", text_in(record, "event"));
    const bool selected =
        (query->events == NULL || strstr(query->events, event) != NULL) &&
        (query->match == NULL || strstr(words_record(&arena, record), query->match) != NULL);
    arena_free(&arena);
    return selected;
}

static void take(void *context, const struct entry *entry)
{
    struct query *query = context;
    json_t *record = entry->record;
    if (record != NULL && query->run != NULL && !has_prefix(text_in(record, "run"), query->run))
        return;
    if (query->kind == QUERY_VERIFY) {
        verify_entry(&query->verifier, entry);
    } else if (record == NULL) {
        if (query->unreadable++ < MOST_COMPLAINTS)
            (void)fprintf(query->errors, "ambit log: line %" PRIu64 ": %s\n", entry->line,
                          entry->problem);
    } else if (query->kind == QUERY_SUMMARY) {
        tally_record(query->summaries, record);
    } else if (is_selected(query, record)) {
        query->selected++;
        (query->json ? print_json : print_record)(record, query->out);
    }
}

void query_begin(struct query *query)
{
    query->reader = (struct log_reader){.take = take, .context = query};
    if (query->kind == QUERY_VERIFY)
        query->verifier = (struct verifier){.out = query->out, .runs = json_object()};
    else
        query->summaries = json_object();
}

static void print_summaries(struct query *query)
{
    const char *run = NULL;
    json_t *summary = NULL;
    json_object_foreach(query->summaries, run, summary) {
        if (!is_recent(query, text_in(summary, "last")))
            continue;
        if (query->selected++ > 0 && !query->json)
            (void)fputc('\n', query->out);
        if (query->json)
            print_json(summary, query->out);
        else
            print_summary(summary, query->all, query->out);
    }
}

int query_end(struct query *query)
{
    log_reader_end(&query->reader);
    if (query->kind == QUERY_VERIFY)
        return verify_finish(&query->verifier) ? STATUS_YES : STATUS_NO;
    print_summaries(query);
    json_decref(query->summaries);
    if (query->unreadable > MOST_COMPLAINTS)
        (void)fprintf(query->errors, "ambit log: and %" PRIu64 " more such lines\n",
                      query->unreadable - MOST_COMPLAINTS);
    if (query->unreadable > 0)
        return STATUS_CANNOT_ANSWER;
    if (query->selected == 0)
        (void)fputs("ambit log: no record is selected\n", query->errors);
    return query->selected > 0 ? STATUS_YES : STATUS_NO;
}
