/*
 * This file holds the two services that execute `ambit-gate`, both without privilege. The gate is a
 * program of its own, since it needs the system's shared libraries. These lay its descriptors out
 * as formats/gate_start.h describes.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/gate_start.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"

struct gate_command {
    word_list arguments;
    LIST(int) descriptors; /* from GATE_FD_BUNDLE upwards */
    int nowhere;
};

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
    must(syscall(SYS_close_range, (unsigned)end, ~0U, 0), "close descriptors");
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

static struct gate_command begin_command(const struct launch *launch, int init)
{
    const int *given = launch->descriptors;
    struct gate_command command = {
        .nowhere = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null")};
    *PUSH(command.arguments) = GATE_PROGRAM;
    *PUSH(command.descriptors) = file_holding(launch->bytes, launch->size);
    *PUSH(command.descriptors) =
        given[SLOT_TO_MONITOR] >= 0 ? given[SLOT_TO_MONITOR] : command.nowhere;
    *PUSH(command.descriptors) = init;
    *PUSH(command.descriptors) =
        given[SLOT_GATE_SETTINGS] >= 0 ? given[SLOT_GATE_SETTINGS] : command.nowhere;
    return command;
}

static _Noreturn void become_gate(const struct launch *launch, struct gate_command *command,
                                  int output)
{
    const struct file_rules rules = service_files(SERVICE_GATE_STARTER);
    service_confine_files(SERVICE_GATE_STARTER, &rules);
    *PUSH(command->arguments) = NULL;
    *PUSH(command->descriptors) = launch->descriptors[SLOT_GATE_PROGRAM];
    must(setsid(), "start a session");
    must(chdir("/"), "leave the working directory");
    must(dup2(command->nowhere, STDIN_FILENO), "close the gate's input");
    must(dup2(output, STDOUT_FILENO), "set the gate's output");
    const int program = renumber(command->descriptors.items, command->descriptors.count);
    must(sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL), "restore the signal mask");
    fexecve(program, (char *const *)command->arguments.items,
            (char *const *)resolver_variables().items);
    fail("cannot run " GATE_PROGRAM ": %m");
}

/*
 * Only the gate can parse a URL or make a certificate, and both come before the workload. The
 * channel stays open in it, so that the supervisor sees it end, and then reads its exit status.
 */
int certify_serve(struct launch *launch, int channel)
{
    struct gate_command command = begin_command(launch, channel);
    *PUSH(command.arguments) = GATE_PREPARE;
    channel_send(channel, MESSAGE_READY, 0, -1);
    become_gate(launch, &command, launch->descriptors[SLOT_ISSUED]);
}

int gate_serve(struct launch *launch, int channel)
{
    static const char *const roles[] = {[SOCKET_DNS_UDP] = GATE_ROLE_DNS_UDP,
                                        [SOCKET_DNS_TCP] = GATE_ROLE_DNS_TCP,
                                        [SOCKET_STEERED] = GATE_ROLE_STEERED,
                                        [SOCKET_REDIRECTED] = GATE_ROLE_REDIRECTED,
                                        [SOCKET_INBOUND] = GATE_ROLE_INBOUND};
    struct gate_command command = begin_command(launch, launch->descriptors[SLOT_GATE_TO_INIT]);
    for (;;) {
        struct message message;
        int socket = -1;
        if (!channel_receive(channel, &message, &socket))
            _exit(STATUS_FAILURE);
        if (message.kind == MESSAGE_READY)
            become_gate(launch, &command, command.nowhere);
        *PUSH(command.arguments) = roles[(uint32_t)message.value % COUNT_OF(roles)];
        *PUSH(command.descriptors) = socket;
    }
}
