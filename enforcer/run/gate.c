#include "enforcer/run/gate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/gate_start.h"
#include "enforcer/run/children.h"
#include "enforcer/run/helpers.h"
#include "enforcer/run/identity.h"
#include "enforcer/run/network/sockets.h"
#include "enforcer/run/setup_wait.h"

/* It lies beside this program; no variable or option can name another. */
static int open_program(struct options *options)
{
    FREEING char *const self = realpath("/proc/self/exe", NULL);
    if (self == NULL)
        fail("cannot find ambit-run's own directory: %m");
    const char *path = format_text("%.*s/ambit-gate", (int)(strrchr(self, '/') - self), self);
    const int program = open(path, O_PATH | O_CLOEXEC);
    if (program < 0 || access(path, X_OK) < 0)
        fail("network rules need %s: %m; install it beside ambit-run", path);
    *PUSH(options->protects) = path;
    return program;
}

static void listen_on_host(struct run *run, const struct listen_rule *rule, int family)
{
    identity_lend(&run->launch);
    const int listener = socket_serving(family, SOCK_STREAM, false, (uint16_t)rule->port);
    identity_reclaim(&run->launch);
    if (listener >= 0)
        *PUSH(run->gate_sockets) = (struct gate_socket){SOCKET_INBOUND, listener};
    else if (!lacks_ipv6(family))
        fail_rule(&run->launch.bundle.policy, rule->origin,
                  "cannot listen on that port of the host's loopback: %m; %s",
                  errno == EACCES ? "choose a port above 1023"
                                  : "end what listens there, or choose another port");
}

static int file_holding(const void *bytes, size_t size)
{
    const int file = must(memfd_create("ambit", MFD_CLOEXEC), "make a file for the gate");
    must(write_all(file, bytes, size), "write a file for the gate");
    must(lseek(file, 0, SEEK_SET), "rewind a file for the gate");
    return file;
}

/* Moves them to 3 and up, by way of numbers above all those. Returns the last one's new number. */
static int renumber(int *descriptors, size_t count)
{
    const int end = GATE_FD_BUNDLE + (int)count;
    for (size_t i = 0; i < count; i++)
        descriptors[i] =
            must(fcntl(descriptors[i], F_DUPFD_CLOEXEC, end), "pass a socket to the gate");
    for (size_t i = 0; i < count; i++)
        must(dup3(descriptors[i], GATE_FD_BUNDLE + (int)i, i == count - 1 ? O_CLOEXEC : 0),
             "pass a socket to the gate");
    must(close_range((unsigned)end, ~0U, 0), "close descriptors");
    return end - 1;
}

static word_list resolver_variables(void)
{
    static const char *const names[] = {"RES_OPTIONS", "LOCALDOMAIN"};
    word_list variables = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (getenv(names[i]) != NULL)
            *PUSH(variables) = format_text("%s=%s", names[i], getenv(names[i]));
    *PUSH(variables) = NULL;
    return variables;
}

/* With an `output` other than -1, it only prepares. */
static _Noreturn void be_gate(const struct run *run, pid_t supervisor, int output)
{
    static const char *const roles[] = {GATE_ROLE_DNS_UDP, GATE_ROLE_DNS_TCP, GATE_ROLE_STEERED,
                                        GATE_ROLE_REDIRECTED, GATE_ROLE_INBOUND};
    const struct launch *launch = &run->launch;
    const int nowhere = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    word_list arguments = {0};
    LIST(int) descriptors = {0};
    *PUSH(arguments) = "ambit-gate";
    if (output >= 0)
        *PUSH(arguments) = GATE_PREPARE;
    *PUSH(descriptors) = file_holding(launch->bytes, launch->size);
    *PUSH(descriptors) = output >= 0 ? nowhere : run->events[FAR];
    *PUSH(descriptors) = output >= 0 ? nowhere : run->gate_channel;
    *PUSH(descriptors) = launch->gate_settings >= 0 ? launch->gate_settings : nowhere;
    FOR_EACH(socket, run->gate_sockets) {
        *PUSH(arguments) = roles[socket->role % COUNT_OF(roles)];
        *PUSH(descriptors) = socket->descriptor;
    }
    *PUSH(arguments) = NULL;
    *PUSH(descriptors) = run->gate_program;

    must(setsid(), "start a session");
    must(chdir("/"), "leave the working directory");
    must(dup2(nowhere, STDIN_FILENO), "close the gate's input");
    must(dup2(output >= 0 ? output : nowhere, STDOUT_FILENO), "set the gate's output");
    const int program = renumber(descriptors.items, descriptors.count);
    identity_drop(launch, identity_for_helpers(launch), 0);
    helper_tie_to(supervisor);
    must(sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL), "restore the signal mask");
    fexecve(program, (char *const *)arguments.items, (char *const *)resolver_variables().items);
    fail("cannot run ambit-gate: %m");
}

/* Only the gate can parse a URL or make a certificate, and both come before the workload. */
static void run_preparation(struct run *run)
{
    const pid_t supervisor = getpid();
    CLOSING const int output = file_holding("", 0);
    if (child_begins(run, CHILD_GATE, fork()))
        be_gate(run, supervisor, output);
    CLOSING const int gate = must(pidfd_open(run->children[CHILD_GATE], 0), "watch the gate");
    setup_await(run, gate, "the gate to read the host's certificates");
    const int status = child_reap(run, CHILD_GATE, 0);
    if (status != 0)
        child_failed(run, CHILD_GATE, status);
    run->started[CHILD_GATE] = false;
    size_t size = 0;
    run->launch.issued =
        lseek(output, 0, SEEK_SET) == 0 ? read_all(output, BUNDLE_MAX_SIZE, &size) : NULL;
    if (run->launch.issued == NULL)
        fail("cannot read the run's certificate: %m");
}

void gate_prepare(struct run *run)
{
    if (!run->launch.gated && run->launch.bundle.policy.secrets.count == 0)
        return;
    run->gate_program = open_program(&run->launch.options);
    if (run->launch.gate_settings >= 0)
        run_preparation(run);
    FOR_EACH(rule, run->launch.bundle.policy.listens) {
        listen_on_host(run, rule, AF_INET);
        listen_on_host(run, rule, AF_INET6);
    }
}

void gate_start(struct run *run)
{
    const pid_t supervisor = getpid();
    if (child_begins(run, CHILD_GATE, fork()))
        be_gate(run, supervisor, -1);
    FOR_EACH(socket, run->gate_sockets)
        close(socket->descriptor);
    run->gate_sockets.count = 0;
    close(run->gate_channel);
}
