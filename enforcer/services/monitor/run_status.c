/*
 * This file remembers a run's latest refusals, reads its use of the limits, and makes its status.
 * The monitor calls it, without privilege.
 */
#include "enforcer/services/monitor/run_status.h"

#include <sodium/utils.h>
#include <stdlib.h>
#include <unistd.h>

#include "enforcer/lib/host/ports.h"
#include "enforcer/services/monitor/explainer.h"

struct run_status run_status_open(const struct launch *launch)
{
    struct run_status status = {.launch = launch, .clock_began_ms = launch->began_ms};
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
        status.measured[kind] = -1;
    return status;
}

static int64_t cpu_time_us(const struct launch *launch)
{
    return cgroup_count(launch, CONTROLLER_UNIFIED, "cpu.stat", "usage_usec ");
}

void run_status_start_clocks(struct run_status *status)
{
    status->clock_began_ms = now_ms();
    status->warm_cpu_us = cpu_time_us(status->launch);
}

static void note_usage(struct run_status *status, const struct report *report)
{
    const char *text = report->text;
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++, text = report_next(report, text))
        status->measured[kind] = *text == '\0' ? -1 : strtoll(text, NULL, 10);
}

/* A refusal that repeats moves to the end. A new one pushes the oldest out. */
static void note_refusal(struct run_status *status, char *line)
{
    struct refusal *latest = status->latest.items;
    struct refusal refusal = {line, 1, now_ms()};
    size_t gone = 0;
    while (gone < status->latest.count && strcmp(latest[gone].line, line) != 0)
        gone++;
    if (gone < status->latest.count)
        refusal.count += latest[gone].count;
    else if (gone == MOST_EXPLAINED)
        gone = 0;
    if (gone < status->latest.count) {
        free(latest[gone].line);
        memmove(latest + gone, latest + gone + 1,
                (--status->latest.count - gone) * sizeof(*latest));
    }
    *PUSH(status->latest) = refusal;
    status->refusals++;
}

void run_status_note(struct run_status *status, const struct report *report)
{
    char *line = is_refusal(&report->event) ? explain_line(status->launch, report) : NULL;
    if (line != NULL)
        note_refusal(status, line);
    if (report->event.kind == EVENT_USAGE)
        note_usage(status, report);
}

static json_t *refusals_of(const struct run_status *status)
{
    json_t *list = json_array();
    FOR_EACH(refusal, status->latest)
        json_array_append_new(list, json_pack("{s:o, s:I, s:I}", "text", json_text(refusal->line),
                                              "count", (json_int_t)refusal->count, "age_ms",
                                              (json_int_t)(now_ms() - refusal->last_ms)));
    return list;
}

/* What no cgroup counts, init may have measured. Rates and rlimits have no present value. */
static json_t *limits_now(const struct run_status *status, uint64_t output)
{
    const struct launch *launch = status->launch;
    const int64_t microseconds = cpu_time_us(launch);
    int64_t amounts[LIMIT_KINDS];
    memcpy(amounts, status->measured, sizeof(amounts));
    if (amounts[LIMIT_MEMORY] < 0)
        amounts[LIMIT_MEMORY] = cgroup_count(launch, CONTROLLER_MEMORY, "memory.current", "");
    if (amounts[LIMIT_MEMORY] < 0) /* version 1 */
        amounts[LIMIT_MEMORY] =
            cgroup_count(launch, CONTROLLER_MEMORY, "memory.usage_in_bytes", "");
    if (amounts[LIMIT_PROCESSES] < 0)
        amounts[LIMIT_PROCESSES] = cgroup_count(launch, CONTROLLER_PIDS, "pids.current", "");
    if (amounts[LIMIT_CPU_TIME] < 0 && microseconds >= 0)
        amounts[LIMIT_CPU_TIME] = (microseconds - status->warm_cpu_us) / 1000;
    amounts[LIMIT_TIME] = now_ms() - status->clock_began_ms;
    amounts[LIMIT_OUTPUT] = (int64_t)output;
    return record_use_of_limits(launch, amounts);
}

/* Where `--port` moves a part of a range, the rest may be another run's, and is not listed. */
static json_t *ports_of(const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    const port_mapping_list mappings = port_mappings(launch);
    FREEING bool *const is_moved = allocate(policy->origins.count * sizeof(*is_moved));
    FOR_EACH(rule, policy->listens)
        is_moved[rule->origin] |= port_mapping_of(&mappings, rule->port) != NULL;
    json_t *ports = json_array();
    FOR_EACH(rule, policy->listens) {
        const struct port_mapping *mapping = port_mapping_of(&mappings, rule->port);
        if (mapping != NULL || !is_moved[rule->origin])
            json_array_append_new(ports,
                                  json_pack("{s:i, s:i}", "inside", (int)rule->port, "host",
                                            (int)(mapping != NULL ? mapping->host : rule->port)));
    }
    free(mappings.items);
    return ports;
}

json_t *run_status_json(const struct run_status *status, const struct questions *questions,
                        uint64_t output)
{
    const struct launch *launch = status->launch;
    char checksum[2 * BUNDLE_HASH_SIZE + 1];
    sodium_bin2hex(checksum, sizeof(checksum), launch->bundle.checksum, BUNDLE_HASH_SIZE);
    FREEING char *const directory = getcwd(NULL, 0);
    json_t *command = json_array();
    for (char *const *word = launch->options.command; *word != NULL; word++)
        json_array_append_new(command, json_text(*word));
    return json_pack("{s:o, s:s, s:o, s:o?, s:o?, s:I, s:o, s:o, s:o, s:o, s:I}", "policy",
                     record_policy_file(&launch->bundle.policy), "bundle", checksum, "command",
                     command, "directory", directory == NULL ? NULL : json_text(directory), "hold",
                     launch->options.hold == NULL || launch->options.owner != NULL
                         ? NULL
                         : json_text(launch->options.hold),
                     "age_ms", (json_int_t)(now_ms() - launch->began_ms), "limits",
                     limits_now(status, output), "ports", ports_of(launch), "questions",
                     questions_json(questions), "refusals", refusals_of(status), "refusal_count",
                     (json_int_t)status->refusals);
}
