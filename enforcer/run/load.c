#include "enforcer/run/load.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/run/identity.h"
#include "enforcer/run/trust.h"

void load_bundle(struct launch *launch)
{
    const char *path = launch->options.bundle;
    identity_lend(launch);
    CLOSING const int file = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    launch->bytes = file < 0 ? NULL : (uint8_t *)read_all(file, BUNDLE_MAX_SIZE, &launch->size);
    identity_reclaim(launch);
    if (launch->bytes == NULL)
        fail("cannot read the bundle %s: %m", path);

    trust_check(launch);
    const char *fault = bundle_read(launch->bytes, launch->size, &launch->bundle);
    if (fault != NULL)
        fail("cannot use the bundle %s: %s", path, fault);
    static const char *const architectures[] = {
        [ARCH_X86_64] = "x86_64", [ARCH_AARCH64] = "aarch64"};
    if (launch->bundle.arch != ARCH_NATIVE)
        fail("the bundle %s is for %s; compile it with --arch %s", path,
             architectures[launch->bundle.arch], architectures[ARCH_NATIVE]);
}

static void require(const struct policy *policy, enum setting_kind kind, bool present,
                    const char *lack)
{
    const struct setting *setting = policy_setting(policy, kind);
    if (setting != NULL && !present)
        fail_rule(policy, setting->origin, "%s", lack);
}

/* What rests on the gate or on a cgroup must not pass in silence where the run has neither. */
static void check_absent_layers(const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    const bool shared = policy_setting(policy, SETTING_SHARED_NETWORK) != NULL;
    if (launch->options.proxy != NULL && (launch->direct || shared))
        fail("--proxy works through the gate, which `%s` does without",
             shared ? "isolation in-place shared-network" : "network direct");
    if (launch->options.cgroup != NULL && launch->in_place)
        fail("--cgroup: `isolation in-place` makes no cgroup; leave the option out, and start "
             "ambit-run itself in that cgroup");
    const struct limit *bandwidth = policy_limit(policy, LIMIT_BANDWIDTH);
    char rule[512];
    if (bandwidth != NULL && shared)
        notice("%s: there is no gate in place, so nothing holds this best-effort limit; move it to "
               "the outer sandbox's policy",
               policy_cite(policy, bandwidth->origin, rule, sizeof(rule)));
}

void load_choose_layers(struct launch *launch)
{
    static const char needs_root[] = "it needs eBPF, which only root can load; launch through sudo";
    const struct policy *policy = &launch->bundle.policy;
    launch->in_place = policy_setting(policy, SETTING_IN_PLACE) != NULL;
    launch->direct = policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL;
    launch->gated = !launch->direct && policy_has_network(policy);
    launch->ebpf = launch->privileged && (launch->direct || launch->gated);
    launch->landlock_abi =
        (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    if (launch->landlock_abi < 0)
        fail("Landlock is not available: %m; use Linux 6.1 or later, with landlock in `lsm=`");
    if (launch->landlock_abi < ABI_REFER)
        fail("this kernel's Landlock is too old; use Linux 6.1 or later");
    if (launch->ebpf && launch->bundle.ebpf_programs.count == 0)
        fail("the bundle has network rules but no eBPF programs");
    require(policy, SETTING_REQUIRE_EBPF, launch->privileged, needs_root);
    require(policy, SETTING_NETWORK_DIRECT, launch->privileged, needs_root);
    require(policy, SETTING_REQUIRE_SOCKET_RULES, launch->landlock_abi >= ABI_RESOLVE_UNIX,
            "this kernel's Landlock cannot govern Unix sockets; use Linux 7.1 or later");
    check_absent_layers(launch);
}
