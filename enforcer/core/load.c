/*
 * Reads the bundle, decides whether it must be signed and by whom, and chooses the layers
 * of the run. docs/signing.md has the model of trust.
 */
#include <linux/landlock.h>

#include "enforcer/core/core.h"
#include "enforcer/lib/bundle/landlock.h"

/* Through sudo, the invoking user must not get root to read a file that is shut to that user. */
static int open_as_caller(const struct launch *launch, const char *path)
{
    identity_set_effective(launch, AS_CALLER);
    const int file = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    identity_set_effective(launch, AS_ROOT);
    return file;
}

/* Returns -1 only if there is nothing of that name: any doubt must not turn the check off. */
static int open_roots_own(const char *path, mode_t type)
{
    const int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return -1;
    if (file < 0 && errno != ELOOP)
        fail("cannot open %s: %m", path);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || (status.st_mode & S_IFMT) != type ||
        status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        fail("%s must be a %s, not a symlink, that root owns and only root can write", path,
             type == S_IFDIR ? "directory" : "regular file");
    return file;
}

/* The directory is checked even without the files, since whoever can write it could remove them. */
void load_machine_demands(struct launch *launch)
{
    CLOSING const int directory =
        launch->through_sudo ? open_roots_own(MACHINE_DIRECTORY, S_IFDIR) : -1;
    if (directory < 0)
        return;
    launch->descriptors[SLOT_SIGNERS] = open_roots_own(MACHINE_SIGNERS, S_IFREG);
    CLOSING const int revoked = open_roots_own(MACHINE_REVOKED, S_IFREG);
    launch->machine_revokes = revoked >= 0;
    CLOSING const int audit = open_roots_own(MACHINE_AUDIT, S_IFREG);
    if (audit < 0)
        return;
    /* The services take the text apart. To them an empty one would mean that there is no demand. */
    launch->options.audit = launch->machine_audit = read_text_at(AT_FDCWD, MACHINE_AUDIT);
    if (launch->machine_audit == NULL || *launch->machine_audit == '\0')
        fail(MACHINE_AUDIT " cannot be read, or names no destination for the audit log");
}

/* Each would let the invoking user choose what only root should. Returns one that is given. */
static const char *option_of_root(const struct options *options)
{
    const char *const given[] = {options->trust, options->user, options->cgroup, options->store,
                                 options->kernel};
    const char *const names[] = {"--trust", "--user", "--cgroup", "--store", "--kernel"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (given[i] != NULL)
            return names[i];
    return options->emulate ? "--emulate" : NULL;
}

/* Returns only if no signature is demanded, or if the service has found a good one. */
static void check_signature(struct run *run)
{
    struct launch *launch = &run->launch;
    const char *trust = launch->options.trust;
    int *descriptors = launch->descriptors;
    const char *refused = option_of_root(&launch->options);
    if (descriptors[SLOT_SIGNERS] >= 0 && refused != NULL)
        fail("%s is refused through sudo, because " MACHINE_SIGNERS " exists", refused);
    if (trust != NULL && (descriptors[SLOT_SIGNERS] = open_as_caller(launch, trust)) < 0)
        fail("--trust %s: %m", trust);
    if (descriptors[SLOT_SIGNERS] < 0)
        return;
    FREEING char *const path = format_text("%s.sig", launch->options.bundle);
    descriptors[SLOT_SIGNATURE] = open_as_caller(launch, path);
    if (descriptors[SLOT_SIGNATURE] < 0)
        fail("%s demands a signature, and %s cannot be read: %m; sign a compiled bundle with "
             "`ssh-keygen -Y sign -n ambit -f KEY BUNDLE`",
             trust != NULL ? trust : MACHINE_SIGNERS, path);
    service_run(run, CHILD_VERIFY, "the signature to be checked");
}

void load_bundle(struct run *run)
{
    static const char *const architectures[] = {
        [ARCH_X86_64] = "x86_64", [ARCH_AARCH64] = "aarch64"};
    struct launch *launch = &run->launch;
    const char *path = launch->options.bundle;
    CLOSING const int file = open_as_caller(launch, path);
    launch->bytes = file < 0 ? NULL : (uint8_t *)read_all(file, BUNDLE_MAX_SIZE, &launch->size);
    if (launch->bytes == NULL)
        fail("cannot read the bundle %s: %m", path);
    check_signature(run);
    const char *fault = bundle_open(launch->bytes, launch->size, &launch->bundle);
    if (fault != NULL)
        fail("cannot use the bundle %s: %s", path, fault);
    if (launch->bundle.arch != ARCH_NATIVE)
        fail("the bundle %s is for %s; compile it with --arch %s", path,
             architectures[launch->bundle.arch], architectures[ARCH_NATIVE]);
}

void load_choose_layers(struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    launch->in_place = policy_setting(policy, SETTING_IN_PLACE) != NULL;
    launch->direct = policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL;
    launch->gated = !launch->direct && policy_has_network(policy);
    launch->ebpf = launch->privileged && (launch->direct || launch->gated);
    if (bundle_has_mount(&launch->bundle, PATH_CHECKOUT, 0)) {
        CLOSING const int fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);
        launch->fuse_error = fuse < 0 ? errno : 0;
    }
    launch->landlock_abi =
        (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    if (launch->landlock_abi < 0)
        fail("Landlock is not available: %m; use Linux 6.1 or later, with landlock in `lsm=`");
    if (launch->landlock_abi < ABI_REFER)
        fail("this kernel's Landlock is too old; use Linux 6.1 or later");
    if (launch->ebpf && launch->bundle.ebpf_programs.count == 0)
        fail("the bundle has network rules but no eBPF programs");
}
