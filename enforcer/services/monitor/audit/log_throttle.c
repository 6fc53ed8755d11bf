/*
 * This file measures the records of each kind, and merges like ones once there are too many. The
 * monitor calls it, without privilege.
 */
#include "enforcer/services/monitor/audit/log_throttle.h"

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

enum {
    MERGING_MS = 1000,
    MOST_MERGED = 64
};

/* For what was allowed, then for what was refused. */
static const struct {
    int64_t burst;
    int64_t each_ms;
} bytes[2] = {{64 << 20, 1 << 10}, {2 << 20, 64}};

static bool has_room(struct allowance *allowance, bool refused)
{
    const int64_t now = now_ms();
    const int64_t refill = (now - allowance->refilled_ms) * bytes[refused].each_ms;
    allowance->spent = allowance->spent > refill ? allowance->spent - refill : 0;
    allowance->refilled_ms = now;
    return allowance->merged == NULL && allowance->spent < bytes[refused].burst;
}

static void keep_only(json_t *record, const char *const *keys)
{
    json_t *kept = json_object();
    for (; *keys != NULL; keys++)
        if (json_object_get(record, *keys) != NULL)
            json_object_set(kept, *keys, json_object_get(record, *keys));
    json_object_clear(record);
    json_object_update_new(record, kept);
}

/* Finds or makes the merged record that `record` belongs to. */
static json_t *group_of(json_t *merged, json_t *record)
{
    static const char *const subject[] = {
        "event", "verdict", "cause", "file",  "name", "address", "port",   "protocol", "method",
        "path",  "number",  "error", "limit", "rule", "answer",  "status", "source",   NULL};
    static const char *const bare[] = {"event", "verdict", "source", NULL};
    for (const char *const *keys = subject;; keys = bare) {
        keep_only(record, keys);
        FREEING char *const key = json_dumps(record, JSON_COMPACT);
        if (key == NULL)
            fail("cannot make an audit record");
        if (json_object_get(merged, key) == NULL &&
            (json_object_size(merged) < MOST_MERGED || keys == bare))
            json_object_set(merged, key, record);
        if (json_object_get(merged, key) != NULL || keys == bare)
            return json_object_get(merged, key);
    }
}

static json_int_t number_in(const json_t *record, const char *key)
{
    return json_integer_value(json_object_get(record, key));
}

static void merge(json_t *merged, json_t *record)
{
    static const char *const sums[] = {"count", "sent", "received"};
    const json_int_t count = number_in(record, "count");
    const json_int_t amounts[] = {count > 0 ? count : 1, number_in(record, "sent"),
                                  number_in(record, "received")};
    json_t *group = group_of(merged, record);
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (amounts[i] != 0)
            json_object_set_new(group, sums[i],
                                json_integer(number_in(group, sums[i]) + amounts[i]));
    json_decref(record);
}

void log_throttle_add(struct log_throttle *throttle, struct log_writer *writer,
                      enum event_kind kind, bool refused, json_t *record)
{
    struct allowance *allowance = &throttle->allowances[kind][refused];
    if (has_room(allowance, refused)) {
        allowance->spent += (int64_t)log_writer_add(writer, record);
        return;
    }
    if (allowance->merged == NULL)
        allowance->merged = json_object();
    if (throttle->due_ms == 0)
        throttle->due_ms = now_ms() + MERGING_MS;
    merge(allowance->merged, record);
}

static void release(struct allowance *allowance, struct log_writer *writer)
{
    const char *key = NULL;
    json_t *record = NULL;
    json_object_foreach(allowance->merged, key, record)
        log_writer_add(writer, json_incref(record));
    json_decref(allowance->merged);
    allowance->merged = NULL;
}

void log_throttle_release(struct log_throttle *throttle, struct log_writer *writer)
{
    for (size_t kind = 0; kind < EVENT_KINDS; kind++) {
        release(&throttle->allowances[kind][false], writer);
        release(&throttle->allowances[kind][true], writer);
    }
    throttle->due_ms = 0;
}
