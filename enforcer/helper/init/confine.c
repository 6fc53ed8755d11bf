#include "enforcer/helper/init/confine.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/base/fail.h"
#include "enforcer/bundle/landlock.h"
#include "enforcer/helper/init/process_limits.h"
#include "enforcer/helper/init/trace/tracer.h"

long seccomp_install(const seccomp_program *program, unsigned flags)
{
    const struct sock_fprog filter = {
        .len = program->count > BPF_MAXINSNS ? 0 : (unsigned short)program->count,
        .filter = (struct sock_filter *)program->items,
    };
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

void confine_files(const struct sandbox *sandbox)
{
    const struct launch *launch = sandbox->launch;
    const struct bundle *bundle = &launch->bundle;
    must(syscall(SYS_landlock_restrict_self, sandbox->ruleset, 0), "apply the Landlock rules");
    if (sandbox->plan->layout.writes_as_another)
        must(seccomp_install(&bundle->seccomp_setid, 0),
             "load the seccomp filter for setuid files");
    if (launch->direct && launch->landlock_abi < ABI_SCOPES)
        must(seccomp_install(&bundle->seccomp_no_unix, 0), "load the seccomp filter for sockets");
}

void confine_calls(const struct launch *launch)
{
    if (launch->options.trace)
        tracer_install(launch);
    else
        must(seccomp_install(&launch->bundle.seccomp, 0), "load the seccomp filter");
}

void confine(const struct sandbox *sandbox)
{
    process_limits_apply(sandbox->launch);
    confine_files(sandbox);
    confine_calls(sandbox->launch);
}
