/*
 * Starts the services. The table below is all that each of them gets from the core: a user, a few
 * capabilities if root itself is the caller, and some descriptors. Each service then confines
 * itself further with Landlock and seccomp.
 *
 * The core trusts no service. From each it accepts only fixed messages, and descriptors for the
 * slots that the table allows. It never reads from those: it passes them on to other services.
 */
#include <linux/capability.h>

#include "enforcer/core/core.h"

#define STREAMS (BIT(SLOT_STREAM_0) | BIT(SLOT_STREAM_1) | BIT(SLOT_STREAM_2))

static const struct service {
    const char *name;  /* by which `ambit-services` knows it */
    const char *title; /* for messages */
    enum role role;
    uint32_t capabilities; /* kept only if root itself is the caller */
    uint64_t takes;        /* slots that the supervisor then closes */
    uint64_t shares;       /* slots that it keeps for a later service */
    uint64_t fills;        /* slots for which the service may send a descriptor */
    bool gets_variables;   /* the launcher's environment; else it has none */
} services[CHILDREN] = {
    [CHILD_AUDIT] = {"audit", "the audit service", AS_CALLER, BIT(CAP_DAC_OVERRIDE),
                     .fills = BIT(SLOT_AUDIT_LOG) | BIT(SLOT_FAILURES)},
    /* It runs as nobody, or the invoking user of sudo could trace its `ssh-keygen`. */
    [CHILD_VERIFY] = {"verify", "the signature's check", AS_NOBODY,
                      .takes = BIT(SLOT_SIGNERS) | BIT(SLOT_SIGNATURE), .fills = BIT(SLOT_SIGNER)},
    [CHILD_PREPARE] = {"prepare", "the service that opens the options' files", AS_CALLER,
                       BIT(CAP_DAC_OVERRIDE) | BIT(CAP_NET_BIND_SERVICE),
                       .fills = BIT(SLOT_GATE_SETTINGS) | BIT(SLOT_ISSUED), .gets_variables = true},
    /* The gate checks its settings and issues the run's certificate, which the planner needs. */
    [CHILD_CERTIFY] = {"certify", "the gate", AS_UNPRIVILEGED,
                       .shares =
                           BIT(SLOT_GATE_PROGRAM) | BIT(SLOT_GATE_SETTINGS) | BIT(SLOT_ISSUED)},
    [CHILD_HOLD] = {"hold", "the owner of the socket", AS_CALLER, BIT(CAP_DAC_OVERRIDE),
                    .fills = BIT(SLOT_HOLD_SOCKET) | BIT(SLOT_HOLD_CHECKS)},
    /* It gives CAP_FOWNER up once it has opened the launcher's pipes to the workload. */
    [CHILD_PLANNER] = {"plan", "the planner", AS_CALLER, BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_FOWNER),
                       .takes = BIT(SLOT_PLAN_TO_INIT) | BIT(SLOT_ISSUED) | BIT(SLOT_OWNER_PLANNER),
                       .shares = BIT(SLOT_TO_CLEANUP) | BIT(SLOT_TO_GIT) | BIT(SLOT_TO_KEEPER) |
                                 BIT(SLOT_CORE_LOCKS) | BIT(SLOT_INIT_PIDFD),
                       .gets_variables = true},
    [CHILD_INIT] = {"init", "init", AS_WORKLOAD,
                    .takes = BIT(SLOT_PLAN_FROM_PLANNER) | BIT(SLOT_TO_CLEANUP) | BIT(SLOT_TO_GIT) |
                             BIT(SLOT_TO_KEEPER) | BIT(SLOT_RULESET) | BIT(SLOT_SYSCTL) |
                             BIT(SLOT_INIT_TO_GATE) | BIT(SLOT_HOLD_SOCKET) | BIT(SLOT_HOLD_CHECKS),
                    .shares = BIT(SLOT_TO_MONITOR), .fills = STREAMS | BIT(SLOT_MOUNTS)},
    /* This and the next wipe every variable but the parameters' defaults: see services/main.c. */
    [CHILD_CLEANUP] = {"cleanup", "the clean-up", AS_CALLER,
                       BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_FSETID),
                       .takes = BIT(SLOT_CLEANUP_INPUT), .shares = BIT(SLOT_INIT_PIDFD),
                       .gets_variables = true},
    /* It uses these to become the checkout's owner, as whom root's workload acts. */
    [CHILD_GIT] = {"git", "the git service", AS_CALLER,
                   BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_SETUID) | BIT(CAP_SETGID),
                   .takes = BIT(SLOT_GIT_INPUT), .shares = BIT(SLOT_TO_MONITOR),
                   .gets_variables = true},
    [CHILD_KEEPER] = {"keep", "the keeper", AS_CALLER,
                      BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_CHOWN),
                      .takes = BIT(SLOT_KEEPER_INPUT), .shares = BIT(SLOT_INIT_PIDFD)},
    [CHILD_MONITOR] = {"monitor", "the monitor", AS_UNPRIVILEGED,
                       .takes = BIT(SLOT_EVENTS) | BIT(SLOT_AUDIT_LOG) | BIT(SLOT_RUN_SOCKET) |
                                BIT(SLOT_SIGNER) | STREAMS,
                       .shares = BIT(SLOT_REFUSALS) | BIT(SLOT_LOST_REFUSALS) | BIT(SLOT_OWNER),
                       .gets_variables = true},
    [CHILD_GATE] = {"gate", "the gate", AS_UNPRIVILEGED,
                    .takes =
                        BIT(SLOT_GATE_PROGRAM) | BIT(SLOT_GATE_SETTINGS) | BIT(SLOT_GATE_TO_INIT),
                    .shares = BIT(SLOT_TO_MONITOR), .gets_variables = true},
    [CHILD_REPORT] = {"report", "the report on limits", AS_WORKLOAD, .capabilities = 0},
    /* Under root it connects as root, and becomes nobody before it reads from the sandbox. */
    [CHILD_JOIN] = {"join", "the joiner", AS_CALLER,
                    BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_SETUID) | BIT(CAP_SETGID) |
                        BIT(CAP_KILL),
                    .shares = BIT(SLOT_SIGNALS), .gets_variables = true},
    [CHILD_HELP] = {"help", "the help", AS_CALLER, .capabilities = 0},
    [CHILD_MOUNTER] = {.title = "the mounter"},
    [CHILD_APPROVER] = {.title = "the approver"},
};

const char *child_name(enum child child)
{
    return services[child].title;
}

/* The descriptor in this slot, if the child gets it; else -1. */
static int descriptor_for(const struct run *run, enum child child, size_t slot)
{
    const bool gets = child == SUPERVISOR || slot == SLOT_FAILURES ||
                      ((services[child].takes | services[child].shares) & BIT(slot));
    return gets ? run->launch.descriptors[slot] : -1;
}

void slot_close(struct run *run, enum slot slot)
{
    close_owned(&run->launch.descriptors[slot]);
    run->launch.descriptors[slot] = -1;
}

void slots_connect(struct run *run, enum slot first)
{
    channel_open(&run->launch.descriptors[first]);
}

int service_channel(struct run *run, enum child child)
{
    int ends[2];
    channel_open(ends);
    run->children[child].channel = ends[0];
    return ends[1];
}

void service_close_others(const struct run *run, enum child child, int channel)
{
    LIST(int) kept = {0};
    *PUSH(kept) = channel;
    *PUSH(kept) = run->own_program;
    *PUSH(kept) = run->services_program;
    for (size_t slot = 0; slot < SLOTS; slot++)
        *PUSH(kept) = descriptor_for(run, child, slot);
    for (size_t i = 0; child == SUPERVISOR && i < run->gate_sockets.count; i++)
        *PUSH(kept) = run->gate_sockets.items[i].descriptor;
    keep_descriptors(kept.items, kept.count);
    free_owned(&kept.items);
}

/* Every descriptor of the core closes on exec, so only those that are marked here survive. */
void service_exec(const struct run *run, enum child child, int channel, uint64_t kept)
{
    const struct service *service = &services[child];
    must(fcntl(channel, F_SETFD, 0), "pass a descriptor on");
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (descriptor_for(run, child, slot) >= 0)
            must(fcntl(run->launch.descriptors[slot], F_SETFD, 0), "pass a descriptor on");
    word_list words = {0};
    *PUSH(words) = SERVICES_PROGRAM;
    *PUSH(words) = service->name;
    *PUSH(words) = format_text("%d", channel);
    for (char *const *word = run->launch.options.arguments; *word != NULL; word++)
        *PUSH(words) = word[1];
    char *const *variables = service->gets_variables ? environ : (char *[]){NULL};

    /*
     * An exec opens a process to its user's debugger, unless it has a capability that the debugger
     * lacks. So through sudo each service starts with one, and drops it once it has forbidden
     * tracing.
     */
    kept |= run->launch.through_sudo ? BIT(CAP_KILL) : 0;
    /* A log that the machine demands passes through no process that the user can signal. */
    const enum role role = run->launch.machine_audit == NULL ? service->role
                           : child == CHILD_AUDIT            ? AS_ROOT
                           : child == CHILD_MONITOR          ? AS_NOBODY
                                                             : service->role;
    identity_drop(&run->launch, role,
                  kept | (run->launch.caller.uid == 0 ? service->capabilities : 0));
    fail_explained_by(NULL); /* which could not drop its privilege a second time */
    errno = EACCES;
    if (run->services_program >= 0)
        fexecve(run->services_program, (char *const *)words.items, variables);
    if (errno == EACCES)
        fexecve(run->own_program, (char *const *)words.items, variables);
    fail("cannot start %s from " SERVICES_PROGRAM ": %m%s", service->title,
         errno == EACCES ? "; let every user run Ambit's programs, as with chmod 755" : "");
}

/* No address of the core's memory goes along. */
void service_send_launch(struct run *run, enum child child)
{
    struct launch copy = run->launch;
    const char **const texts[] = LAUNCH_TEXTS(&copy);
    const size_t fixed = offsetof(struct launch, home);
    size_t size = fixed;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += strlen(*texts[i] ?: "") + 1;
    FREEING char *const block = allocate(size);
    char *next = block + fixed;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        next = stpcpy(next, *texts[i] ?: "") + 1;
    copy.caller.name = copy.workload.name = NULL;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        copy.descriptors[slot] = descriptor_for(run, child, slot);
        if (services[child].takes & BIT(slot))
            slot_close(run, slot);
    }
    channel_send_block(run->children[child].channel, memcpy(block, &copy, fixed), size);
    channel_send_block(run->children[child].channel, copy.bytes, copy.size);
}

void service_start(struct run *run, enum child child)
{
    const int channel = service_channel(run, child);
    if (child_begins(run, child, fork())) {
        /* A secret or the log may be one of the launcher's descriptors, as /dev/fd/3. */
        if (child != CHILD_PREPARE && child != CHILD_AUDIT)
            service_close_others(run, child, channel);
        service_exec(run, child, channel, 0);
    }
    close(channel);
    service_send_launch(run, child);
}

int32_t service_await(struct run *run, enum child child, const char *awaited)
{
    if (run->children[child].channel < 0)
        service_start(run, child);
    for (;;) {
        struct message message;
        int descriptor = -1;
        children_await_setup(run, run->children[child].channel, awaited);
        if (!channel_receive(run->children[child].channel, &message, &descriptor))
            child_lost(run, child);
        const uint32_t index = (uint32_t)message.value;
        if (message.kind == MESSAGE_READY && descriptor < 0)
            return message.value;
        if (message.kind == MESSAGE_DESCRIPTOR && index < SLOTS &&
            (services[child].fills & BIT(index)))
            run->launch.descriptors[index] = descriptor;
        else if (message.kind == MESSAGE_SOCKET && index <= SOCKET_INBOUND &&
                 (child == CHILD_PREPARE || child == CHILD_INIT))
            *PUSH(run->gate_sockets) = (struct gate_socket){index, descriptor};
        else
            fail("%s sent a message that it may not send", services[child].title);
    }
}

/* Its channel stays open until it exits, so the second wait too can be ended by the time limit. */
void service_run(struct run *run, enum child child, const char *awaited)
{
    service_start(run, child);
    service_await(run, child, awaited);
    children_await_setup(run, run->children[child].channel, awaited);
    child_expect_success(run, child, 0);
    close(run->children[child].channel);
}

/* The launch is small here, since it has no bundle, and so fits in the channel without a reader. */
void service_become(struct run *run, enum child child)
{
    const int channel = service_channel(run, child);
    service_send_launch(run, child);
    service_close_others(run, child, channel);
    service_exec(run, child, channel, 0);
}
