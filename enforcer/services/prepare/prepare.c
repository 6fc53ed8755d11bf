/*
 * This file is the service that opens what the launch names on the host: the state
 * folder, the approver, the secrets and the `listen` ports. It has the caller's rights, and ends
 * before anything else starts, so a fault in any of these stops the launch. The supervisor gets the
 * descriptors.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/state/folder.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/common/withdrawn.h"
#include "enforcer/services/prepare/gate_settings.h"
#include "enforcer/services/prepare/host_ports.h"

static void check_approver(const char *path)
{
    struct stat status;
    if (eaccess(path, X_OK) < 0 || stat(path, &status) < 0)
        fail("--approver %s: %m; give the path of a program", path);
    if (!S_ISREG(status.st_mode))
        fail("--approver %s: it is not a file; give the path of a program", path);
}

static void check_proxy(const struct launch *launch)
{
    const bool shared = policy_setting(&launch->bundle.policy, SETTING_SHARED_NETWORK) != NULL;
    if (launch->direct || shared)
        fail("--proxy works through the gate, which `%s` does without",
             shared ? "isolation in-place shared-network" : "network direct");
}

/* The second file is for what the gate then issues: see GATE_PREPARE. */
static void write_gate_settings(const struct launch *launch, int state, int channel)
{
    CLOSING const int settings =
        must(memfd_create("ambit", MFD_CLOEXEC), "make a file for the gate");
    CLOSING const int issued = must(memfd_create("ambit", MFD_CLOEXEC), "make a file for the gate");
    gate_settings_write(launch, state, settings);
    service_fill_slot(channel, SLOT_GATE_SETTINGS, settings);
    service_fill_slot(channel, SLOT_ISSUED, issued);
}

int prepare_serve(struct launch *launch, int channel)
{
    const struct options *options = &launch->options;
    const struct policy *policy = &launch->bundle.policy;
    if (options->proxy != NULL)
        check_proxy(launch);
    FREEING char *const withdrawn = withdrawn_because(launch);
    if (withdrawn != NULL)
        fail("%s", withdrawn);
    /* This is all that this service writes, so it comes before the confinement. */
    FREEING char *const state_path = state_folder_path(launch);
    CLOSING const int state = state_is_used(launch) ? state_folder_open(state_path, true) : -1;
    if (state >= 0)
        close(state_entries_open(state, state_path));
    const struct file_rules rules = service_files(SERVICE_PREPARE);
    service_confine_files(SERVICE_PREPARE, &rules);
    service_confine_calls(SERVICE_PREPARE, policy->listens.count > 0 ? NEEDS_SOCKETS : 0);
    if (policy->requests.count + policy->secrets.count + options->secrets.count +
                options->ports.count >
            0 ||
        options->proxy != NULL)
        write_gate_settings(launch, state, channel);
    if (options->approver != NULL)
        check_approver(options->approver);
    host_ports_open(launch, channel);
    channel_send(channel, MESSAGE_READY, 0, -1);
    return 0;
}
