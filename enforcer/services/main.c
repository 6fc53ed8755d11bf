/*
 * ambit-services: every process of a run but the supervisor, the gate and the workload. The core
 * starts each by exec after it has dropped privilege, as lib/base/launch.h describes. This file
 * takes the launch over, and hands it to the one service that the command line names.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/quotas.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/plan/demanded_log.h"
#include "enforcer/services/plan/roots.h"
#include "enforcer/services/vm/guest/guest.h"

static const char help[] =
    SERVICES_PROGRAM " does the parts of a run that need no privilege. Only ambit-run starts it.\n"
                     "\n"
                     "Example: ambit-run agent.ambc -- COMMAND\n";

/* The core never leaves a service any other capability. */
static const uint64_t possible_capabilities =
    1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER | 1U << CAP_FSETID |
    1U << CAP_KILL | 1U << CAP_NET_BIND_SERVICE | 1U << CAP_NET_ADMIN | 1U << CAP_SETPCAP |
    1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_CHOWN;

static const struct service {
    const char *name;
    service_function *serve;
    bool has_bundle;           /* one that the core has already parsed */
    bool ends_with_supervisor; /* the others have work to do after it, or see to this themselves */
} services[] = {
    {"verify", verify_serve, false, true},   {"prepare", prepare_serve, true, true},
    {"certify", certify_serve, true, true},  {"hold", hold_serve, true, false},
    {"plan", plan_serve, true, true},        {"init", init_serve, true, false},
    {"cleanup", cleanup_serve, true, false}, {"monitor", monitor_serve, true, false},
    {"gate", gate_serve, true, true},        {"join", join_serve, false, false},
    {"help", help_serve, false, false},      {"report", report_serve, true, true},
    {"git", git_serve, true, false},         {"keep", keep_serve, true, false},
    {"audit", audit_serve, false, false},
};

static int failures = -1;

/* If the command has not started, the audit service takes the first failure for the reason. */
static void explain_and_report(char *message, size_t size, bool fatal)
{
    quotas_explain(message, size, fatal);
    if (fatal && failures >= 0)
        (void)send(failures, message, strlen(message), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static const struct service *find_service(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (strcmp(services[i].name, name) == 0)
            return &services[i];
    fail("only ambit-run starts " SERVICES_PROGRAM);
}

static void receive_launch(struct launch *launch, int channel)
{
    const size_t fixed = offsetof(struct launch, home);
    size_t size = 0;
    const char *block = channel_await_block(channel, &size);
    if (size < fixed)
        fail("only ambit-run starts " SERVICES_PROGRAM);
    memcpy(launch, block, fixed);
    launch->bytes = (const uint8_t *)channel_await_block(channel, &launch->size);
    launch->caller.name = "";
    const char *next = block + fixed;
    const char **const texts[] = LAUNCH_TEXTS(launch);
    for (size_t i = 0; i < COUNT_OF(texts); i++, next += strlen(next) + 1)
        *texts[i] = *next == '\0' ? NULL : next;
}

/* No descriptor of a service may reach a program that it starts, the workload least of all. */
static void close_on_exec(const struct launch *launch, int channel)
{
    must(fcntl(channel, F_SETFD, FD_CLOEXEC), "take a descriptor over");
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (launch->descriptors[slot] >= 0)
            must(fcntl(launch->descriptors[slot], F_SETFD, FD_CLOEXEC), "take a descriptor over");
}

static bool is_a_default(const struct policy *policy, const char *entry)
{
    FOR_EACH(param, policy->params) {
        const char *name = param_variable(policy, param);
        if (name != NULL && strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=')
            return true;
    }
    return false;
}

/*
 * The clean-up and the git service find the policy's trees for themselves, so they need the
 * variable of each `default env:NAME`. They go on to parse what the workload wrote, so every other
 * variable is overwritten first.
 */
static void keep_only_defaults(const struct policy *policy)
{
    for (char **entry = environ; *entry != NULL; entry++)
        if (!is_a_default(policy, *entry))
            explicit_bzero(*entry, strlen(*entry));
}

int main(int argc, char **argv)
{
    static struct launch launch;
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
    if (argc == 2 && argv[1][0] == '-')
        return fputs(strcmp(argv[1], "--version") == 0 ? SERVICES_PROGRAM " " AMBIT_VERSION "\n"
                                                       : help,
                     stdout) < 0;
    if (argc >= 2)
        gvisor_serve_if_named(argv + 1);
    if (argc == 2 && strcmp(argv[1], GUEST_SERVICE) == 0 && getpid() == 1 && getppid() == 0)
        guest_serve();
    if (argc < 3 || (service_capabilities() & ~possible_capabilities) != 0)
        fail("only ambit-run starts " SERVICES_PROGRAM);
    fail_explained_by(explain_and_report);
    if (argc == 5 && strcmp(argv[1], "explain") == 0)
        explain_serve(argv[2][0] == '1', (int)strtol(argv[3], NULL, 10), argv[4]);

    const struct service *service = find_service(argv[1]);
    const int channel = (int)strtol(argv[2], NULL, 10);
    FREEING char *const title = format_text("ambit-%s", service->name);
    must(prctl(PR_SET_NAME, title, 0, 0, 0), "name a service");
    if (service->ends_with_supervisor)
        service_end_with_supervisor(channel);
    receive_launch(&launch, channel);
    /* CAP_KILL only kept the invoking user from tracing. The gate needs it for one more exec. */
    if (launch.through_sudo && service->serve != gate_serve)
        service_drop_capabilities(0);
    close_on_exec(&launch, channel);
    if (service->serve != init_serve) /* which closes it */
        failures = launch.descriptors[SLOT_FAILURES];
    launch.options = options_parse(argv + 2);
    if (launch.machine_audit != NULL)
        launch.options.audit = demanded_log_destination(launch.machine_audit);
    const char *fault = service->has_bundle
                            ? bundle_read_from_core(launch.bytes, launch.size, &launch.bundle)
                            : NULL;
    if (fault != NULL)
        fail("cannot use the bundle %s: %s", launch.options.bundle, fault);
    if (service->serve == cleanup_serve || service->serve == git_serve)
        keep_only_defaults(&launch.bundle.policy);
    _exit(service->serve(&launch, channel));
}
