/*
 * This file filters the records of a log, and passes each on to be printed, summed up or verified.
 */
#include "compiler/tools/log/query.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/base/status.h"
#include "compiler/base/text.h"
#include "compiler/tools/log/log_print.h"
#include "compiler/tools/log/ocsf.h"
#include "compiler/tools/log/words.h"

enum {
    MOST_COMPLAINTS = 10
};

static bool is_selected(struct query *query, const struct value *record)
{
    struct arena *arena = &query->scratch;
    const char *time = text_in(record, "time");
    return filter_admits_times(&query->filter, time, time) &&
           (!query->denied || has_text(record, "verdict", "deny")) &&
           (query->events == NULL ||
            strstr(query->events, arena_format(arena, ",%s,", text_in(record, "event"))) != NULL) &&
           (query->match == NULL || strstr(words_record(arena, record), query->match) != NULL);
}

static void take_record(struct query *query, const struct entry *entry)
{
    if (is_selected(query, entry->record)) {
        query->selected++;
        if (query->ocsf)
            print_json(ocsf_event(query->ocsf_runs, entry), query->out);
        else if (query->json)
            print_json_text(entry->text, entry->size, query->out);
        else
            (void)fprintf(query->out, "%s\n", words_record(&query->scratch, entry->record));
    }
    if (query->ocsf)
        ocsf_remember(query->ocsf_runs, entry->record);
}

static void take(void *context, const struct entry *entry)
{
    struct query *query = context;
    const struct value *record = entry->record;
    if (record != NULL &&
        ((query->run != NULL && !has_prefix(text_in(record, "run"), query->run)) ||
         !filter_admits_labels(&query->filter, record)))
        return;
    if (query->kind == QUERY_VERIFY) {
        verify_entry(&query->verifier, entry);
    } else if (record == NULL) {
        if (query->unreadable++ < MOST_COMPLAINTS)
            (void)fprintf(query->errors, "ambit log: %s: %s\n", entry_place(&query->scratch, entry),
                          entry->problem);
    } else if (query->kind == QUERY_SUMMARY) {
        tally_record(&query->tally, entry);
    } else {
        take_record(query, entry);
    }
    arena_clear(&query->scratch);
}

static void take_summary(void *context, const struct summary *summary)
{
    struct query *query = context;
    if (!filter_admits_times(&query->filter, summary->first, summary->last))
        return;
    if (query->selected++ > 0 && !query->json)
        (void)fputc('\n', query->out);
    if (query->json)
        print_summary_json(summary, query->out);
    else
        print_summary(&query->scratch, summary, query->all, query->out);
    arena_clear(&query->scratch);
}

void query_begin(struct query *query)
{
    query->reader = (struct log_reader){.take = take, .context = query};
    query->tally = (struct log_tally){.take = take_summary, .context = query};
    if (query->kind == QUERY_VERIFY)
        query->verifier = (struct verifier){.out = query->out, .runs = json_object()};
    else
        query->ocsf_runs = json_object();
}

int query_end(struct query *query)
{
    log_reader_end(&query->reader);
    if (query->kind == QUERY_VERIFY)
        return verify_finish(&query->verifier) ? STATUS_YES : STATUS_NO;
    tally_finish(&query->tally);
    json_decref(query->ocsf_runs);
    arena_free(&query->scratch);
    if (query->unreadable > MOST_COMPLAINTS)
        (void)fprintf(query->errors, "ambit log: and %" PRIu64 " more such lines\n",
                      query->unreadable - MOST_COMPLAINTS);
    if (query->unreadable > 0)
        return STATUS_CANNOT_ANSWER;
    if (query->selected == 0)
        (void)fputs("ambit log: no record is selected\n", query->errors);
    return query->selected > 0 ? STATUS_YES : STATUS_NO;
}
