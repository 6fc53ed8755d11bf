/*
 * This file follows the hash chain of each run, and reports records that are changed, missing or
 * out of order.
 */
#include "compiler/tools/log/log_verify.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/tools/log/tally.h"
#include "enforcer/lib/formats/audit_chain.h"

static const char *hash_of(const json_t *chain)
{
    const char *hash = json_string_value(json_object_get(chain, "hash"));
    return hash == NULL ? "" : hash;
}

/* A launch that was refused has one record, which both begins and ends its chain. */
static bool is_event(const struct value *record, const char *event)
{
    return has_text(record, "event", event) || has_text(record, "event", "refused");
}

static void report(const struct verifier *verifier, const struct entry *entry, const char *problem)
{
    struct arena arena = {0};
    (void)fprintf(verifier->out, "%s: ", entry_place(&arena, entry));
    if (entry->record != NULL)
        (void)fprintf(verifier->out, "run %s: ", text_in(entry->record, "run"));
    (void)fprintf(verifier->out, "%s\n", problem);
    arena_free(&arena);
}

static bool is_sealed(const struct entry *entry, const char *previous)
{
    char hash[CHAIN_DIGITS + 1];
    if (entry->size < CHAIN_TAIL)
        return false;
    const size_t body = entry->size - CHAIN_TAIL;
    chain_link(previous, entry->text, body, hash);
    FREEING char *const tail = format_text(CHAIN_SEAL "%s" CHAIN_CLOSING, hash);
    return memcmp(entry->text + body, tail, CHAIN_TAIL) == 0;
}

/* Returns NULL, or text for `free`. */
static char *problem_with(const json_t *chain, const struct entry *entry)
{
    const uint64_t expected = count_in(chain, "next");
    const uint64_t found = number_in(entry->record, "seq");
    if (found < expected)
        return format_text("record %" PRIu64 " is repeated, or out of order", found);
    if (found == expected + 1)
        return format_text("record %" PRIu64 " is missing", expected);
    if (found > expected)
        return format_text("records %" PRIu64 " to %" PRIu64 " are missing", expected, found - 1);
    if (!is_sealed(entry, hash_of(chain)))
        return format_text("record %" PRIu64 " was edited, or the one before it", found);
    if (json_is_true(json_object_get(chain, "ended")))
        return format_text("record %" PRIu64 " comes after the exit record", found);
    if ((found == 0) != is_event(entry->record, "start"))
        return format_text("a run has one start record, which comes first");
    return NULL;
}

/* After a fault the chain is taken up from the record as it is, so that each fault is told once. */
static void advance(json_t *chain, const struct value *record)
{
    const uint64_t found = number_in(record, "seq");
    if (found < count_in(chain, "next") || found == INT64_MAX)
        return;
    json_object_set_new(chain, "next", json_integer((json_int_t)found + 1));
    json_object_set_new(chain, "hash", json_string(text_in(record, "hash")));
    if (is_event(record, "exit"))
        json_object_set_new(chain, "ended", json_true());
}

void verify_entry(struct verifier *verifier, const struct entry *entry)
{
    if (entry->record == NULL) {
        report(verifier, entry, entry->problem);
        verifier->problems++;
        return;
    }
    const char *run = text_in(entry->record, "run");
    if (json_object_get(verifier->runs, run) == NULL)
        json_object_set_new(verifier->runs, run, json_object());
    json_t *chain = json_object_get(verifier->runs, run);
    FREEING char *const problem = problem_with(chain, entry);
    if (problem != NULL) {
        report(verifier, entry, problem);
        json_object_set_new(chain, "broken", json_true());
    }
    advance(chain, entry->record);
}

static bool conclude(FILE *out, const char *run, const json_t *chain)
{
    const bool broken = json_is_true(json_object_get(chain, "broken"));
    const bool ended = json_is_true(json_object_get(chain, "ended"));
    if (broken)
        (void)fprintf(out, "run %s: broken\n", run);
    else if (!ended)
        (void)fprintf(out, "run %s: no exit record: the log was cut, or the run is not over\n",
                      run);
    else
        (void)fprintf(out, "run %s: intact, %" PRIu64 " records, last hash %s\n", run,
                      count_in(chain, "next"), hash_of(chain));
    return ended && !broken;
}

bool verify_finish(struct verifier *verifier)
{
    const char *run = NULL;
    json_t *chain = NULL;
    json_object_foreach(verifier->runs, run, chain)
        verifier->problems += !conclude(verifier->out, run, chain);
    if (json_object_size(verifier->runs) == 0) {
        (void)fputs("there is no record to verify\n", verifier->out);
        verifier->problems++;
    }
    json_decref(verifier->runs);
    return verifier->problems == 0;
}
