/*
 * The guest's side of `isolation vm`, and what each of its files offers the others. All of it runs
 * on the guest's kernel, where it is root; the host relies on none of it.
 *
 * The guest's first process is the agent. It builds the sandbox anew from the host's plan, and
 * starts the same init in it that any run has. To that init it then plays the supervisor, the
 * monitor, the gate and each joiner, by passing their messages over the link.
 */
#pragma once

#include <sys/socket.h>

#include "enforcer/services/plan/plan.h"
#include "enforcer/services/vm/link/link.h"

#define GUEST_CGROUP "/cgroup/workload"
#define GUEST_HOLD_SOCKET "/hold"
#define GUEST_SHARE "/host" /* the outer sandbox's root */

enum {
    LOOKUPS_IN_FLIGHT = 1024
};

struct command {
    uint32_t id;
    int channel;       /* a joined command's slot; in a plain run, -1 */
    int connection;    /* a joined command's, on which its session leader reports; or -1 */
    uint32_t terminal; /* the id of its channel, or 0 */
    bool has_exited;
    bool was_refused; /* some start, while it ran */
    int status;
    uint64_t sent_at_exit; /* by its streams together */
};

struct agent {
    struct guest_start start;
    struct launch launch;
    struct plan plan;
    struct link link;
    /* The agent's ends of init's channels. */
    int control;
    int events;
    int notices;
    int streams[3]; /* of a plain run, until it starts */
    LIST(struct command) commands;
    bool hurries; /* a signal has come since a plain run's command ended */
    bool is_over; /* the host has been told so */
    uint32_t last_id;
    uint64_t limits_met[LIMIT_KINDS]; /* how often */
    uint64_t fewest_files;            /* that the kernel has known since it last forgot them */

    int resolver; /* or -1 */
    LIST(int) listeners;
    struct lookup {
        struct sockaddr_storage client;
        uint16_t id;
    } lookups[LOOKUPS_IN_FLIGHT];
    uint16_t next_lookup;
};

/* boot.c */
_Noreturn void guest_serve(void);

/* root.c: in the sandbox's first process. It returns the workload's Landlock rules. */
int guest_root_build(const struct launch *launch, const struct plan *plan);

/* sandbox.c: makes the cgroup, and starts init. */
void guest_sandbox_start(struct agent *agent);

/* agent.c */
_Noreturn void agent_serve(struct agent *agent);
uint32_t agent_new_id(struct agent *agent);
/* Sends a line that `notice` has made, as the frame's text. */
void agent_send_line(struct agent *agent, struct frame frame, const char *line);
/* Waits until the descriptor is readable. It takes events meanwhile, on which init may block. */
void agent_await(struct agent *agent, int descriptor);
/* Sends all that must reach the host before a status does. */
void agent_catch_up(struct agent *agent);
/* Makes the guest's kernel ask the host about every name anew. */
void guest_forget_files(void);

/* network.c */
void guest_network_raise(const struct launch *launch);
void guest_network_open_resolver(struct agent *agent);
void guest_network_accept(struct agent *agent, int listener);
void guest_network_ask(struct agent *agent);
void guest_network_answer(struct agent *agent, const char *answer, size_t size);
void guest_network_inbound(struct agent *agent, uint32_t id, uint16_t port);

/* commands.c */
void commands_start(struct agent *agent, uint32_t id);
/* Takes a FRAME_SIGNAL, FRAME_RESIZE or FRAME_ABANDON. */
void commands_steer(struct agent *agent, const struct frame *frame);
void commands_read_init(struct agent *agent);
/* Takes a message from either channel of a joined command. */
void commands_read_joined(struct agent *agent, struct command *command, int *channel);
/* Reports each command that has ended, once the host has taken its output. */
void commands_conclude(struct agent *agent);
