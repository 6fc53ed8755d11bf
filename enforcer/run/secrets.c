#include "enforcer/run/secrets.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/helpers.h"
#include "enforcer/run/identity.h"
#include "enforcer/services/prepare/gate_settings.h"

/* In place, since init is a copy of this process and /proc shows the original bytes. */
static void wipe_variable(const char *name)
{
    const size_t length = strlen(name);
    for (char **entry = environ; *entry != NULL; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            explicit_bzero(*entry + length + 1, strlen(*entry + length + 1));
}

void secrets_take(struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    launch->gate_settings = -1;
    if (policy->requests.count + policy->secrets.count + launch->options.secrets.count == 0 &&
        launch->options.proxy == NULL)
        return;
    launch->gate_settings = must(memfd_create("ambit", MFD_CLOEXEC), "make a file for the gate");
    (void)signal(SIGCHLD, SIG_DFL);
    const pid_t supervisor = getpid();
    const pid_t reader = must(fork(), "read the secrets");
    if (reader == 0) {
        identity_drop_to_caller(launch, CAPABILITY(CAP_DAC_READ_SEARCH));
        helper_tie_to(supervisor);
        gate_settings_write(launch, launch->gate_settings);
        _exit(0);
    }
    int status = 0;
    must(waitpid(reader, &status, 0), "wait for the secrets");
    if (WIFSIGNALED(status))
        fail("reading the secrets was ended by signal %d", WTERMSIG(status));
    if (status != 0)
        _exit(STATUS_FAILURE);
    FOR_EACH(rule, policy->secrets)
        wipe_variable(policy_text(policy, rule->variable));
}
