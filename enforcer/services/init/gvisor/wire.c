/*
 * This file sends a sandbox and a command into gVisor, and receives them there. Both ends are the
 * same program, and only the trusted end sends.
 */
#include "enforcer/services/init/gvisor/wire.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/transfer.h"

/* No pointer, descriptor or option that names one of the host's files goes along. */
struct launch_facts {
    uid_t uid;
    gid_t gid;
    int landlock_abi;
    uint32_t approximated;
    bool privileged;
    bool gated;
    bool ebpf;
    bool writes_as_another;
    bool audits;
    bool holds;
    bool traces;
    bool quiet;
};

static void send_words(int channel, const char *const *words)
{
    size_t size = 0;
    for (const char *const *word = words; *word != NULL; word++)
        size += strlen(*word) + 1;
    FREEING char *const bytes = allocate(size + 1);
    for (char *end = bytes; *words != NULL; words++)
        end = stpcpy(end, *words) + 1;
    channel_send_block(channel, bytes, size);
}

static char **await_words(int channel)
{
    size_t size = 0;
    char *const bytes = channel_await_block(channel, &size);
    LIST(char *) words = {0};
    for (char *word = bytes; word < bytes + size; word += strlen(word) + 1)
        *PUSH(words) = word;
    *PUSH(words) = NULL;
    return words.items;
}

static void await_struct(int channel, void *fields, size_t size)
{
    size_t got = 0;
    FREEING char *const bytes = channel_await_block(channel, &got);
    if (got != size)
        fail("a message into gVisor has the wrong size");
    memcpy(fields, bytes, size);
}

void wire_send_sandbox(int channel, const struct sandbox *sandbox)
{
    const struct launch *launch = sandbox->launch;
    const struct launch_facts facts = {.uid = launch->workload.uid,
                                       .gid = launch->workload.gid,
                                       .landlock_abi = launch->landlock_abi,
                                       .approximated = launch->approximated,
                                       .privileged = launch->privileged,
                                       .gated = launch->gated,
                                       .ebpf = launch->ebpf,
                                       .writes_as_another = launch->writes_as_another,
                                       .audits = launch->options.audit != NULL,
                                       .holds = launch->options.hold != NULL,
                                       .traces = launch->options.trace,
                                       .quiet = launch->options.quiet};
    channel_send_block(channel, &facts, sizeof(facts));
    send_words(channel, (const char *[]){launch->workload.name, launch->home, NULL});
    channel_send_block(channel, launch->bytes, launch->size);
    transfer_send_plan(channel, sandbox->plan);
}

struct sandbox *wire_await_sandbox(int channel)
{
    static struct launch launch;
    static struct plan plan;
    static struct sandbox sandbox;
    static char **names;
    struct launch_facts facts;
    await_struct(channel, &facts, sizeof(facts));
    names = await_words(channel);
    launch = (struct launch){.workload = {facts.uid, facts.gid, names[0]},
                             .home = names[1],
                             .landlock_abi = facts.landlock_abi,
                             .approximated = facts.approximated,
                             .privileged = facts.privileged,
                             .gated = facts.gated,
                             .ebpf = facts.ebpf,
                             .writes_as_another = facts.writes_as_another,
                             .options = {.audit = facts.audits ? "" : NULL,
                                         .hold = facts.holds ? "" : NULL,
                                         .trace = facts.traces,
                                         .quiet = facts.quiet}};
    launch.bytes = (const uint8_t *)channel_await_block(channel, &launch.size);
    const char *fault = bundle_read_from_core(launch.bytes, launch.size, &launch.bundle);
    if (fault != NULL)
        fail("cannot use the bundle inside gVisor: %s", fault);
    plan = transfer_await_plan(channel, &launch);
    sandbox = (struct sandbox){.launch = &launch,
                               .plan = &plan,
                               .control = -1,
                               .events = channel,
                               .gate = -1,
                               .ruleset = -1,
                               .listener = -1,
                               .watcher = -1,
                               .entrance = -1,
                               .machine.commands = -1,
                               .interception = {.method = INTERCEPT_BY_PTRACE,
                                                .commands = true,
                                                .refusals = facts.traces,
                                                .setid_modes = facts.writes_as_another}};
    return &sandbox;
}

void wire_send_request(int connection, const struct command_request *request)
{
    channel_send_block(connection, &request->inheritance, sizeof(request->inheritance));
    channel_send_block(connection, request->directory, strlen(request->directory));
    send_words(connection, (const char *const *)request->command);
    send_words(connection, request->environment);
}

struct command_request wire_await_request(int connection)
{
    struct command_request request;
    await_struct(connection, &request.inheritance, sizeof(request.inheritance));
    request.directory = channel_await_block(connection, &(size_t){0});
    request.command = await_words(connection);
    request.environment = (const char *const *)await_words(connection);
    return request;
}
