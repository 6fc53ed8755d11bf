/*
 * ambit-run: loads a bundle and runs a command under it. This folder, with lib/base, lib/bundle and
 * lib/plan, is all the code that runs with the launcher's privilege.
 *
 * A launch goes as follows. Work that needs no privilege is done by services, which are separate
 * programs, started by exec after the drop of privilege has been read back.
 *
 *  1. The supervisor works out who the caller and the workload are (identity.c), and finds the
 *     services' program (programs.c). A service opens the audit log, and so can record a refusal.
 *  2. It reads the bundle. If a signature is demanded, a service checks it before one byte of the
 *     bundle is parsed (load.c).
 *  3. A service refuses a bundle that is revoked or has expired, and opens the files that the
 *     options name, with the caller's rights. Secrets go from it to the gate in a file that the
 *     core passes on and never reads.
 *  4. The supervisor makes the cgroups (cgroups.c).
 *  5. The planner resolves the policy's paths. Meanwhile the sandbox's first process makes the
 *     namespaces and becomes init (sandbox.c), and the supervisor attaches the eBPF programs
 *     (ebpf.c). The builder checks the plan and carries it out (mounts.c).
 *  6. The command starts only when every service has reported that it is ready and the supervisor
 *     has answered that it is too (supervise.c). So a failure anywhere means that it never ran.
 *     The gate, which carries connections, and the monitor, which relays output and makes the
 *     audit records, start when something first waits for them. So does the mounter, which covers a
 *     file again when the planner has seen the host replace it (mounter.c).
 *  7. When the command exits, a limit is reached or a service dies, the supervisor kills what is
 *     left. The clean-up service puts the host's files in order, and the supervisor removes the
 *     cgroups (finish.c). After a failure of its own it does the same (children.c).
 */
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "enforcer/core/core.h"

/* No later descriptor may take the number of a standard stream that the launcher left closed. */
static void begin(struct run *run, char *const *argv)
{
    *run = (struct run){.cgroups.out_of_memory = -1,
                        .steering_link = -1,
                        .deadline_ms = INT64_MAX,
                        .outcome.limit = -1};
    memset(run->launch.descriptors, -1, sizeof(run->launch.descriptors));
    for (size_t child = 0; child < CHILDREN; child++)
        run->children[child].channel = -1;
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            fail("cannot open /dev/null for a closed stream: %m");
    must(sigprocmask(SIG_BLOCK, NULL, &run->launch.signal_mask), "read the signal mask");
    must(sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL), "watch for exits");
    run->launch.options = options_parse(argv);
}

/*
 * Until this is called signals are fatal, and nothing needs cleaning up. Afterwards they are
 * blocked and never handled, so the command inherits what its launcher ignored.
 */
static void block_signals(struct run *run)
{
    static const int heard[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP};
    static const int unheard[] = {SIGPIPE, SIGXFSZ, SIGWINCH, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(heard); i++)
        sigaddset(&signals, heard[i]);
    run->launch.descriptors[SLOT_SIGNALS] =
        must(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals");
    for (size_t i = 0; i < COUNT_OF(unheard); i++)
        sigaddset(&signals, unheard[i]);
    must(sigprocmask(SIG_BLOCK, &signals, NULL), "block signals");
}

static _Noreturn void join(struct run *run)
{
    block_signals(run);
    service_become(run, CHILD_JOIN);
}

/*
 * Takes over the descriptors that libambit names in `--owner`. Through sudo the option is refused,
 * since the caller would choose which descriptors root uses, and when the clocks start.
 */
static void adopt_owner(struct launch *launch)
{
    char *next = (char *)launch->options.owner;
    for (size_t slot = SLOT_OWNER; next != NULL && slot <= SLOT_HOLD_SOCKET; slot++) {
        launch->descriptors[slot] = (int)strtol(next, &next, 10);
        if (launch->through_sudo || launch->options.hold == NULL ||
            launch->descriptors[slot] <= STDERR_FILENO ||
            fcntl(launch->descriptors[slot], F_SETFD, FD_CLOEXEC) < 0)
            fail("only libambit gives --owner, and never through sudo");
    }
}

/* The value is overwritten in place, since /proc/PID/environ would show it after `unsetenv`. */
static void wipe_variable(const char *name)
{
    const size_t length = strlen(name);
    for (char **entry = environ; *entry != NULL; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            explicit_bzero(*entry + length + 1, strlen(*entry + length + 1));
}

/*
 * Makes the run known to `ambit ps`. The socket is abstract, so it goes when the run does, and no
 * workload can reach it. The core never accepts on it: a client only makes it start the monitor.
 * A run without `--name` goes on unlisted where sockets are refused, as inside another sandbox.
 * The planner refuses a malformed name.
 */
static void register_run(struct launch *launch)
{
    const char *name = launch->options.name;
    uint32_t number = (uint32_t)getpid();
    (void)!getrandom(&number, sizeof(number), GRND_NONBLOCK);
    FREEING char *const fallback = format_text("%08x", number);
    (void)snprintf(launch->name, sizeof(launch->name), "%s", name != NULL ? name : fallback);
    launch->began_ms = now_ms();

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
                                RUN_SOCKET_PREFIX "%u/%s", launch->caller.uid, launch->name);
    const socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        launch->descriptors[SLOT_RUN_SOCKET] = listener;
    else if (name != NULL)
        fail("--name %s: cannot make the run's socket: %m%s", name,
             errno == EADDRINUSE ? "; stop the run of that name, or choose another" : "");
}

static void prepare(struct run *run)
{
    const struct options *options = &run->launch.options;
    const struct policy *policy = &run->launch.bundle.policy;
    const struct limit *time = policy_limit(policy, LIMIT_TIME);
    if (time != NULL && options->owner == NULL) /* an owner times the set-up itself */
        run->deadline_ms = now_ms() + (int64_t)time->value;
    if (options->audit != NULL)
        service_await(run, CHILD_AUDIT, "the audit log");
    /* Each `listen` port takes two descriptors. Init goes back to the launcher's limit. */
    if (policy->listens.count > 0 && getrlimit(RLIMIT_NOFILE, &run->open_files) == 0)
        must(setrlimit(RLIMIT_NOFILE,
                       &(struct rlimit){run->open_files.rlim_max, run->open_files.rlim_max}),
             "raise the limit on open files");
    if (options->approver != NULL || options->proxy != NULL ||
        options->secrets.count + policy->secrets.count + policy->requests.count > 0 ||
        policy->listens.count + options->ports.count > 0 || options->state != NULL ||
        options->revoked != NULL || run->launch.machine_revokes ||
        run->launch.bundle.expiry.count > 0 || bundle_has_mount(&run->launch.bundle, PATH_KEEP, 0))
        service_run(run, CHILD_PREPARE, "a file that an option names");
    FOR_EACH(rule, policy->secrets)
        wipe_variable(policy_text(policy, rule->variable));
    if (run->launch.gated || policy->secrets.count > 0)
        programs_find_gate(run);
    if (run->launch.descriptors[SLOT_GATE_PROGRAM] >= 0 &&
        run->launch.descriptors[SLOT_GATE_SETTINGS] >= 0)
        service_run(run, CHILD_CERTIFY, "the gate to read the host's certificates");
    /* A secret could have been read from one of the launcher's descriptors, but nothing else is. */
    service_close_others(run, SUPERVISOR, run->children[CHILD_AUDIT].channel);
}

/* Drafts, checkouts and `best-effort` protections leave work on the host's files for afterwards. */
static void set_up(struct run *run)
{
    const struct bundle *bundle = &run->launch.bundle;
    const bool has_checkout = bundle_has_mount(bundle, PATH_CHECKOUT, 0);
    const bool keeps = bundle_has_mount(bundle, PATH_KEEP, 0);
    const bool serves_git = has_checkout && run->launch.fuse_error == 0;
    const bool cleans_up = has_checkout || bundle_has_mount(bundle, PATH_DRAFT, 0) ||
                           bundle_has_mount(bundle, PATH_PROTECT, RULE_BEST_EFFORT);
    cgroups_make(&run->cgroups, &run->launch);
    /* An owner has made the socket itself, so then the service only looks for a withdrawal. */
    if (run->launch.options.owner == NULL
            ? run->launch.options.hold != NULL
            : run->launch.options.revoked != NULL || bundle->expiry.count > 0)
        service_await(run, CHILD_HOLD, "the socket of --hold");
    slots_connect(run, SLOT_PLAN_TO_INIT);
    if (cleans_up)
        slots_connect(run, SLOT_TO_CLEANUP);
    if (serves_git)
        slots_connect(run, SLOT_TO_GIT);
    if (keeps)
        slots_connect(run, SLOT_TO_KEEPER);
    sandbox_start(run);
    run->launch.descriptors[SLOT_INIT_PIDFD] =
        must(syscall(SYS_pidfd_open, run->children[CHILD_INIT].pid, 0), "watch init");
    service_start(run, CHILD_PLANNER);
    sandbox_connect(run);
    /* These have nothing to do before the plan is made, and would take a core from the planner. */
    if (serves_git)
        service_start(run, CHILD_GIT);
    if (keeps)
        service_start(run, CHILD_KEEPER);
    if (cleans_up)
        service_start(run, CHILD_CLEANUP);
    sandbox_complete(run);
    if (serves_git)
        service_await(run, CHILD_GIT, "the git directories to be opened");
    if (cleans_up)
        service_await(run, CHILD_CLEANUP, "the drafts to be examined");
}

int main(int argc, char **argv)
{
    static struct run run;
    if (argc > 0 && strcmp(argv[0], SERVICES_PROGRAM) == 0)
        programs_enter_embedded(argv);
    begin(&run, argv);
    if (run.launch.options.version)
        return puts("ambit-run " AMBIT_VERSION) < 0;
    identity_settle(&run.launch);
    adopt_owner(&run.launch);
    children_guard(&run);
    programs_find(&run);
    if (run.launch.options.help)
        service_become(&run, CHILD_HELP);
    if (run.launch.options.join != NULL)
        join(&run);
    load_machine_demands(&run.launch);
    if (run.launch.options.audit != NULL)
        service_await(&run, CHILD_AUDIT, "the audit service");
    load_bundle(&run);
    load_choose_layers(&run.launch);
    identity_lend_kvm(&run.launch);
    block_signals(&run);
    register_run(&run.launch);
    prepare(&run);
    set_up(&run);
    supervise(&run);
    _exit(finish(&run));
}
