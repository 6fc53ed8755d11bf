/*
 * This file is the audit service, the only process that opens the destination of `--audit`. It has
 * the caller's rights, or is root without capabilities where the machine demands the log. It starts
 * before the bundle is read, so that it can record a launch that is refused. It parses nothing that
 * a workload chose.
 *
 * It gives the supervisor two sockets. On SLOT_AUDIT_LOG the monitor sends each record's own
 * members as one line, and gets one byte back when the first is delivered. When a warm
 * sandbox is handed out, a line that is a whole object holds the new labels. On SLOT_FAILURES any
 * process that fails sends its message, which becomes the reason for a refusal.
 * It says twice that it is ready: when it has given the sockets, and when the destination is open.
 * The supervisor reads the bundle in between, so `limit time` bounds an open that stalls.
 */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/services/audit/chain_writer.h"
#include "enforcer/services/audit/sink.h"
#include "enforcer/services/common/conceal.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"

enum {
    LONGEST_RECORD = 2 << 20,
    LONGEST_REASON = 4096
};

struct audit_service {
    const struct launch *launch;
    const char *directory; /* of the launch, or NULL */
    struct sink sink;
    struct chain_writer writer;
    int records;
    int failures;
};

static bool is_file(const struct sink *sink)
{
    return sink->destination.kind == DESTINATION_FILE;
}

static void deliver(struct audit_service *service)
{
    struct chain_writer *writer = &service->writer;
    if (writer->size > 0)
        (is_file(&service->sink) ? log_file_append : log_stream_send)(&service->sink, writer->lines,
                                                                      writer->size);
    writer->size = 0;
}

/* Without a policy only the proxy's password is known to be a secret. */
static json_t *concealed_text(const struct launch *launch, const char *text)
{
    const secret_list secrets = secrets_collect(launch);
    struct report report = {.text = text, .size = strlen(text) + 1};
    FREEING char *const concealed = secrets_conceal(&secrets, &report);
    (void)concealed;
    return json_text(report.text);
}

/* The command's arguments are left out, since only the policy says which values to conceal. */
static void record_refusal(struct audit_service *service)
{
    const struct launch *launch = service->launch;
    char reason[LONGEST_REASON + 1] = "";
    const bool has_reason = recv(service->failures, reason, LONGEST_REASON, MSG_DONTWAIT) > 0;
    const char *program = launch->options.command[0];
    struct utsname host;
    must(uname(&host), "name the host");
    json_t *record = json_pack(
        "{s:s, s:s, s:i, s:s, s:o, s:o, s:o*, s:o*, s:o, s:s, s:I}", "event", "refused", "verdict",
        "deny", "schema", AUDIT_SCHEMA, "version", AMBIT_VERSION, "reason",
        concealed_text(launch, has_reason ? reason : "the launch ended before the command started"),
        "bundle_file", json_text(launch->options.bundle), "program",
        program == NULL ? NULL : json_text(program), "directory",
        service->directory == NULL ? NULL : json_text(service->directory), "host",
        json_text(host.nodename), "mode", service_launch_mode(launch), "caller_uid",
        (json_int_t)launch->caller.uid);
    FREEING char *const members = json_dumps(record, JSON_COMPACT | JSON_EMBED);
    json_decref(record);
    if (members == NULL)
        fail("cannot make an audit record");
    chain_writer_add(&service->writer, members);
    deliver(service);
}

/* Whether the monitor has begun. If not, the supervisor has closed its channel or is gone. */
static bool await_start(const struct audit_service *service, int channel)
{
    struct pollfd sources[] = {{service->records, POLLIN, 0}, {channel, POLLIN, 0}};
    char first;
    must(poll(sources, COUNT_OF(sources), -1), "wait for the first audit record");
    return sources[0].revents != 0 &&
           must(recv(service->records, &first, 1, MSG_PEEK), "receive an audit record") > 0;
}

/* Goes on until the monitor has closed its end, also if the supervisor is killed. */
static void relay_records(struct audit_service *service)
{
    FREEING char *const bytes = allocate(LONGEST_RECORD);
    for (size_t held = 0;;) {
        const bool is_first = service->writer.sequence == 0;
        const ssize_t size = read(service->records, bytes + held, LONGEST_RECORD - held);
        if (size == 0 || (size < 0 && errno == ECONNRESET))
            return;
        const char *const end = bytes + held + must(size, "receive an audit record");
        char *line = bytes;
        for (char *line_end; (line_end = memchr(line, '\n', (size_t)(end - line))) != NULL;) {
            *line_end = '\0';
            if (*line == '{' && service->launch->options.owner != NULL)
                chain_writer_label(&service->writer, line);
            else
                chain_writer_add(&service->writer, line);
            line = line_end + 1;
        }
        held = (size_t)(end - line);
        if (held == LONGEST_RECORD)
            fail("an audit record is too long, so the run was ended");
        memmove(bytes, line, held);
        deliver(service);
        if (is_first && service->writer.sequence > 0 &&
            send(service->records, "", 1, MSG_NOSIGNAL) < 0 && errno != EPIPE)
            fail("cannot answer the monitor: %m");
    }
}

static int give_socket(int channel, enum slot slot, int type)
{
    int ends[2];
    must(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends), "make a socket for the audit log");
    service_fill_slot(channel, slot, ends[1]);
    close(ends[1]);
    return ends[0];
}

/* After a rotation the destination is a new file, so the rule must be on its directory. */
static void confine(const struct sink *sink)
{
    const struct file_rules rules = service_files(SERVICE_AUDIT);
    if (sink->directory >= 0)
        file_rules_allow_open(&rules, sink->directory,
                              is_file(sink) ? RIGHT_READ_FILE | RIGHT_WRITE_FILE | RIGHT_MAKE_REG
                                            : RIGHT_RESOLVE_UNIX);
    service_confine_files(SERVICE_AUDIT, &rules);
    service_confine_calls(SERVICE_AUDIT, 0);
}

/* All users share that log, so none may set its mode, or have a record in it cut short. */
static void shed_callers_settings(void)
{
    struct rlimit size;
    umask(S_IRWXG | S_IRWXO);
    must(getrlimit(RLIMIT_FSIZE, &size), "read the limit on file size");
    if (size.rlim_max != RLIM_INFINITY)
        fail("the log that " MACHINE_AUDIT
             " demands cannot be written under a hard `ulimit -f`; use `limit file-size` instead");
    must(setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}),
         "lift the limit on file size");
}

int audit_serve(struct launch *launch, int channel)
{
    /* A signal to the launcher's job must leave this service to record how the run ended. */
    sigset_t signals;
    sigfillset(&signals);
    must(sigprocmask(SIG_BLOCK, &signals, NULL), "block signals");
    json_object_seed(0); /* which reads /dev/urandom */

    static struct audit_service service;
    struct sink *sink = &service.sink;
    service.launch = launch;
    service.writer = chain_writer_open(launch->options.labels);
    service.directory = getcwd(NULL, 0);
    *sink = (struct sink){.destination = destination_parse(launch->options.audit),
                          .directory = -1,
                          .stream = -1,
                          .quiet = launch->options.quiet};
    sink->label =
        format_text("%s %s", launch->machine_audit != NULL ? MACHINE_AUDIT " names" : "--audit",
                    sink->destination.spelling);
    service.records = give_socket(channel, SLOT_AUDIT_LOG, SOCK_STREAM);
    service.failures = give_socket(channel, SLOT_FAILURES, SOCK_SEQPACKET);
    /* Opening the log can stall, and a signal still kills a supervisor that reads the bundle. */
    must(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "tie a service to the supervisor");
    if (!channel_send(channel, MESSAGE_READY, 0, -1))
        return STATUS_FAILURE;

    if (launch->machine_audit != NULL && is_file(sink))
        shed_callers_settings();
    (is_file(sink) ? log_file_open : log_stream_open)(sink);
    must(prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0), "let a service outlast the supervisor");
    const int kept[] = {channel, sink->directory, sink->stream, service.records, service.failures};
    keep_descriptors(kept, COUNT_OF(kept));
    confine(sink);
    /* A supervisor that has refused the bundle no longer waits for this. */
    (void)channel_send(channel, MESSAGE_READY, 0, -1);

    if (await_start(&service, channel))
        relay_records(&service);
    else
        record_refusal(&service);
    return 0;
}
