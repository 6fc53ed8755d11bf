/*
 * ambit-run: loads a bundle and runs a command under it.
 *
 * The planner, init and the supervisor each set their part up at the same time. The workload starts
 * only when init has reported that it is ready and the supervisor has answered that it is too, so a
 * failure anywhere means that it never ran.
 */
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/audit.h"
#include "enforcer/run/children.h"
#include "enforcer/run/finish.h"
#include "enforcer/run/gate.h"
#include "enforcer/run/helpers.h"
#include "enforcer/run/identity.h"
#include "enforcer/run/inherit.h"
#include "enforcer/run/load.h"
#include "enforcer/run/options.h"
#include "enforcer/run/sandbox.h"
#include "enforcer/run/secrets.h"
#include "enforcer/run/settler.h"
#include "enforcer/run/setup_wait.h"
#include "enforcer/run/supervise.h"
#include "enforcer/services/common/quotas.h"
#include "enforcer/services/plan/pool.h"

/* Signals are still fatal here, and nothing needs cleaning up. */
static void examine(struct run *run, char *const *argv)
{
    struct launch *launch = &run->launch;
    inherit_fill_streams();
    launch->options = options_parse(argv);
    identity_settle(launch);
    if (launch->options.join != NULL)
        joiner_become(launch);
    load_bundle(launch);
    load_choose_layers(launch);
    setup_begin(launch);
    secrets_take(launch);
    audit_open(run);
    approver_prepare(run);
    setup_files_opened();
    keep_descriptors((int[]){launch->gate_settings, run->audit}, 2);
}

static void set_up(struct run *run)
{
    run->signals = inherit_signals(&run->launch);
    children_guard(run);
    cgroups_make(&run->cgroups, &run->launch);
    gate_prepare(run);
    keeper_start(run);
    planner_start(run);
    sandbox_start(run);
    settler_start(run);
    pool_close();
    if (run->launch.ebpf)
        run->ebpf =
            ebpf_attach(&run->launch.bundle, cgroups_directory(&run->cgroups, CONTROLLER_UNIFIED));
    sandbox_await(run);
    if (run->audit >= 0 || run->streams[0] >= 0 || run->streams[1] >= 0 || run->streams[2] >= 0)
        monitor_start(run);
}

int main(int argc, char **argv)
{
    static struct run run = {.ebpf = {{-1, -1, -1, -1}, -1, -1},
                             .monitor = -1,
                             .audit = -1,
                             .listener = -1,
                             .streams = {-1, -1, -1},
                             .outcome.limit = -1};
    (void)argc;
    fail_explained_by(quotas_explain);
    examine(&run, argv);
    set_up(&run);
    supervise(&run);
    _exit(finish(&run));
}
