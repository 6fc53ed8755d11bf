/*
 * This file makes the audit records of the run as a whole: its start, its limits and its end. The
 * monitor calls it, without privilege.
 */
#include <fcntl.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/state/folder.h"
#include "enforcer/lib/trust/trust.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/monitor/audit/records.h"

const char *const limit_names[LIMIT_KINDS] = {
    [LIMIT_MEMORY] = "memory",         [LIMIT_CPU] = "cpu",
    [LIMIT_CPU_TIME] = "cpu-time",     [LIMIT_TIME] = "time",
    [LIMIT_PROCESSES] = "processes",   [LIMIT_DISK_IO] = "disk-io",
    [LIMIT_BANDWIDTH] = "bandwidth",   [LIMIT_OUTPUT] = "output",
    [LIMIT_OPEN_FILES] = "open-files", [LIMIT_FILE_SIZE] = "file-size",
};

static json_t *layers_of(const struct launch *launch)
{
    const uint32_t need_cgroups = 1U << LIMIT_MEMORY | 1U << LIMIT_CPU | 1U << LIMIT_CPU_TIME |
                                  1U << LIMIT_PROCESSES | 1U << LIMIT_DISK_IO;
    uint32_t held = 0;
    FOR_EACH(limit, launch->bundle.policy.limits)
        held |= (1U << limit->kind) & need_cgroups & ~launch->approximated;
    const char *machine = launch->options.emulate ? "emulated" : "kvm";
    const bool has_machine = policy_setting(&launch->bundle.policy, SETTING_VM) != NULL;
    return json_pack("{s:b, s:b, s:i, s:b, s:b, s:b, s:s*}", "namespaces", !launch->in_place,
                     "seccomp", true, "landlock", launch->landlock_abi, "cgroups", held != 0,
                     "gate", launch->gated, "ebpf", launch->ebpf, "vm",
                     has_machine ? machine : NULL);
}

static json_t *notes_of(const struct launch *launch)
{
    json_t *notes = json_array();
    if (launch->gated && !launch->ebpf)
        json_array_append_new(notes,
                              json_string("no eBPF, which only root can load: the network "
                                          "namespace and the gate enforce the network rules"));
    if (launch->direct)
        json_array_append_new(
            notes, json_string("`network direct`: allowed connections are not recorded"));
    if (policy_setting(&launch->bundle.policy, SETTING_SHARED_NETWORK) != NULL)
        json_array_append_new(notes, json_string("`shared-network`: connections are not recorded"));
    FOR_EACH(limit, launch->bundle.policy.limits)
        if (launch->approximated & (1U << limit->kind))
            json_array_append_new(notes,
                                  json_sprintf("no cgroup holds `limit %s`: it is approximated",
                                               limit_names[limit->kind]));
    return notes;
}

/* With `used`, one value for each kind of limit, the result has them too. */
static json_t *limits_of(const struct launch *launch, json_t *const *used)
{
    json_t *limits = json_object();
    FOR_EACH(limit, launch->bundle.policy.limits)
        json_object_set_new(limits, limit_names[limit->kind],
                            json_pack("{s:I, s:b, s:O*}", "limit", (json_int_t)limit->value,
                                      "approximated", (launch->approximated >> limit->kind) & 1,
                                      "used", used == NULL ? NULL : used[limit->kind]));
    return limits;
}

/* The bundle knows the top policy's file as that of the rules which no `use` brought in. */
json_t *record_policy_file(const struct policy *policy)
{
    FOR_EACH(origin, policy->origins)
        if (origin->used_by == ORIGIN_BASELINE && origin->file != 0)
            return json_text(policy_text(policy, origin->file));
    return json_null();
}

static json_t *boundary_of(const struct bundle *bundle)
{
    char checksum[2 * BUNDLE_HASH_SIZE + 1];
    if (bundle->boundary.count != BUNDLE_HASH_SIZE)
        return json_null();
    return json_string(
        sodium_bin2hex(checksum, sizeof(checksum), bundle->boundary.items, BUNDLE_HASH_SIZE));
}

/* For `free`; or NULL if no signature was demanded. */
static char *signer_of(const struct launch *launch)
{
    const int file = launch->descriptors[SLOT_SIGNER];
    size_t size = 0;
    char *name = file < 0 ? NULL : read_all(file, SIGNERS_MAX_SIZE, &size);
    if (file >= 0 && name == NULL)
        fail("cannot read the signer's name: %m");
    return name;
}

json_t *record_start(const struct launch *launch, const struct report *command)
{
    char checksum[2 * BUNDLE_HASH_SIZE + 1];
    struct utsname host;
    FREEING char *const directory = getcwd(NULL, 0);
    must(uname(&host), "name the host");
    sodium_bin2hex(checksum, sizeof(checksum), launch->bundle.checksum, BUNDLE_HASH_SIZE);
    json_t *settings = json_array();
    FOR_EACH(set, launch->options.sets)
        json_array_append_new(settings, json_text(*set));

    json_t *record = json_pack(
        "{s:s, s:i, s:s, s:s, s:o, s:o*, s:o, s:o, s:o, s:s, s:I, s:I, s:b, s:o, s:o, s:o}",
        "event", "start", "schema", AUDIT_SCHEMA, "version", AMBIT_VERSION, "bundle", checksum,
        "command", record_words(command, command->text), "directory",
        directory == NULL ? NULL : json_text(directory), "set", settings, "host",
        json_text(host.nodename), "kernel", json_text(host.release), "mode",
        service_launch_mode(launch), "caller_uid", (json_int_t)launch->caller.uid, "workload_uid",
        (json_int_t)launch->workload.uid, "trace", launch->options.trace, "layers",
        layers_of(launch), "limits", limits_of(launch, NULL), "notes", notes_of(launch));
    json_t *ports = json_array();
    FOR_EACH(port, launch->options.ports)
        json_array_append_new(ports, json_text(*port));
    if (launch->options.ports.count > 0)
        json_object_set(record, "ports", ports);
    json_decref(ports);
    FREEING char *const state = state_folder_path(launch);
    if (state_is_used(launch))
        json_object_set_new(record, "state", json_text(state));
    json_object_set_new(record, "policy", record_policy_file(&launch->bundle.policy));
    json_object_set_new(record, "boundary", boundary_of(&launch->bundle));
    json_object_set_new(record, "name", json_text(launch->name));
    json_object_set_new(record, "home", json_text(launch->home));
    FREEING char *const signer = signer_of(launch);
    if (signer != NULL)
        json_object_set_new(record, "signer", json_text(signer));
    if (command->event.count > 0)
        json_object_set_new(record, "omitted_bytes",
                            json_integer((json_int_t)command->event.count));
    return record;
}

json_t *record_limit(const struct policy *policy, enum limit_kind kind)
{
    const struct limit *limit = policy_limit(policy, kind);
    return json_pack("{s:s, s:s, s:o}", "event", "limit", "limit", limit_names[kind], "rule",
                     json_rule(policy, limit == NULL ? ORIGIN_BASELINE : limit->origin));
}

/* What the workload used; -1 stands for unknown. */
struct usage {
    int64_t cpu_ms;
    int64_t memory;          /* bytes at the peak, of the whole cgroup */
    int64_t largest_process; /* resident bytes at its peak */
    int64_t processes;       /* at the peak */
    int64_t disk_read;
    int64_t disk_written;
};

static int64_t milliseconds(struct timeval time)
{
    return time.tv_sec * 1000 + time.tv_usec / 1000;
}

int64_t cgroup_count(const struct launch *launch, enum controller controller, const char *file,
                     const char *key)
{
    if (launch->cgroups[controller] == NULL)
        return -1;
    FREEING char *const path = format_text("%s/%s", launch->cgroups[controller], file);
    const uint64_t value = read_number_at(AT_FDCWD, path, key);
    return value == 0 ? -1 : (int64_t)value;
}

/* A cgroup has counted more than init could add up, such as the processes that nobody reaped. */
static struct usage measure(const struct launch *launch, const struct outcome *outcome)
{
    enum {
        BLOCK_BYTES = 512
    };
    struct usage usage = {-1, -1, -1, -1, -1, -1};
    if (outcome == NULL)
        return usage;
    if (outcome->use.ru_maxrss > 0) {
        usage.cpu_ms = milliseconds(outcome->use.ru_utime) + milliseconds(outcome->use.ru_stime);
        usage.largest_process = outcome->use.ru_maxrss * 1024;
        usage.disk_read = outcome->use.ru_inblock * BLOCK_BYTES;
        usage.disk_written = outcome->use.ru_oublock * BLOCK_BYTES;
    }
    const int64_t microseconds =
        cgroup_count(launch, CONTROLLER_UNIFIED, "cpu.stat", "usage_usec ");
    if (microseconds >= 0)
        usage.cpu_ms = microseconds / 1000;
    usage.memory = cgroup_count(launch, CONTROLLER_MEMORY, "memory.peak", "");
    if (usage.memory < 0) /* version 1 */
        usage.memory = cgroup_count(launch, CONTROLLER_MEMORY, "memory.max_usage_in_bytes", "");
    usage.processes = cgroup_count(launch, CONTROLLER_PIDS, "pids.peak", "");
    return usage;
}

static json_t *known(int64_t value)
{
    return value < 0 ? json_null() : json_integer(value);
}

static int64_t each_second(int64_t amount, const struct totals *totals)
{
    return amount < 0 ? -1 : amount * 1000 / (totals->wall_ms > 0 ? totals->wall_ms : 1);
}

static int64_t larger(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

json_t *record_use_of_limits(const struct launch *launch, const int64_t amounts[LIMIT_KINDS])
{
    json_t *used[LIMIT_KINDS];
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
        used[kind] = known(amounts[kind]);
    json_t *limits = limits_of(launch, used);
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
        json_decref(used[kind]);
    return limits;
}

static json_t *use_against_limits(const struct launch *launch, const struct usage *usage,
                                  const struct totals *totals)
{
    const int64_t amounts[LIMIT_KINDS] = {
        [LIMIT_MEMORY] = usage->memory >= 0 ? usage->memory : usage->largest_process,
        [LIMIT_CPU] = each_second(usage->cpu_ms, totals),
        [LIMIT_CPU_TIME] = usage->cpu_ms,
        [LIMIT_TIME] = totals->wall_ms,
        /* The host's cgroup counts a monitor's threads, and not its guest's. */
        [LIMIT_PROCESSES] =
            policy_setting(&launch->bundle.policy, SETTING_VM) != NULL ? -1 : usage->processes,
        [LIMIT_DISK_IO] = each_second(larger(usage->disk_read, usage->disk_written), totals),
        [LIMIT_BANDWIDTH] =
            each_second(larger((int64_t)totals->sent, (int64_t)totals->received), totals),
        [LIMIT_OUTPUT] = (int64_t)totals->output,
        [LIMIT_OPEN_FILES] = -1,
        [LIMIT_FILE_SIZE] = -1,
    };
    return record_use_of_limits(launch, amounts);
}

static json_t *usage_of(const struct usage *usage, const struct totals *totals)
{
    const bool whole = usage->memory >= 0;
    return json_pack("{s:I, s:o, s:o, s:s, s:o, s:o, s:I, s:I}", "wall_ms",
                     (json_int_t)totals->wall_ms, "cpu_ms", known(usage->cpu_ms), "peak_memory",
                     known(whole ? usage->memory : usage->largest_process), "peak_memory_of",
                     whole ? "cgroup" : "largest-process", "disk_read", known(usage->disk_read),
                     "disk_written", known(usage->disk_written), "sent", (json_int_t)totals->sent,
                     "received", (json_int_t)totals->received);
}

static json_t *ending_of(const struct outcome *outcome)
{
    if (outcome == NULL)
        return json_pack("{s:s, s:n}", "cause", "abandoned", "status");
    if (outcome->failed)
        return json_pack("{s:s, s:i}", "cause", "failure", "status", STATUS_FAILURE);
    if (outcome->limit >= 0)
        return json_pack("{s:s, s:i, s:s}", "cause", "limit", "status", outcome->status, "limit",
                         limit_names[outcome->limit]);
    return json_pack("{s:s, s:i}", "cause", "command", "status", outcome->status);
}

json_t *record_exit(const struct launch *launch, const struct outcome *outcome,
                    const struct totals *totals)
{
    const struct usage usage = measure(launch, outcome);
    json_t *record = json_pack("{s:s}", "event", "exit");
    json_object_update_new(record, ending_of(outcome));
    if (outcome != NULL && !outcome->failed && outcome->limit < 0 && launch->options.hold == NULL &&
        policy_setting(&launch->bundle.policy, SETTING_VM) != NULL)
        json_object_set_new(record, "source", json_string("guest"));
    json_object_set_new(record, "usage", usage_of(&usage, totals));
    json_object_set_new(record, "limits", use_against_limits(launch, &usage, totals));
    return record;
}
