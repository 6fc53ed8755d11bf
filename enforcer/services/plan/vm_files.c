/* This file chooses the guest's kernel, and mounts it and the monitor in the reserved directory. */
#include "enforcer/services/plan/vm_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/pool.h"

#define IMAGE_PREFIX "/boot/vmlinuz-"
#define OLDEST_KERNEL "6.1"
#define KVM_GET_API_VERSION 0xae00
#define KVM_API_VERSION 12

/* In the order of loading. A kernel that lacks one of the files has it built in, or does without.
 */
static const struct module {
    const char *path;
    bool is_for_network;
} modules[] = {
    {"drivers/virtio/virtio", false},
    {"drivers/virtio/virtio_ring", false},
    {"drivers/virtio/virtio_mmio", false},
    {"drivers/char/virtio_console", false},
    {"fs/fuse/fuse", false},
    {"fs/fuse/virtiofs", false},
    {"crypto/crc32c_generic", true},
    {"lib/libcrc32c", true},
    {"net/netfilter/nfnetlink", true},
    {"net/netfilter/nf_tables", true},
    {"net/ipv4/netfilter/nf_defrag_ipv4", true},
    {"net/ipv6/netfilter/nf_defrag_ipv6", true},
    {"net/netfilter/nf_conntrack", true},
    {"net/netfilter/nf_nat", true},
    {"net/netfilter/nft_chain_nat", true},
    {"net/netfilter/nft_redir", true},
};

static const char *real_path(const char *tree, const char *prefix, const char *version)
{
    FREEING char *const path = format_text("%s%s%s", tree, prefix, version);
    const struct resolved_path resolved = walk(NULL, path);
    return resolved.error == 0 ? resolved.path : NULL;
}

/* Takes the newest kernel that has its modules beside it. `tree` has no slash at its end. */
static bool find_in(const char *tree, struct vm_kernel *kernel)
{
    static const char prefix[] = "vmlinuz-";
    FREEING char *const boot = format_text("%s/boot", tree);
    DIR *directory = opendir(boot);
    *kernel = (struct vm_kernel){.version = OLDEST_KERNEL};
    for (const struct dirent *entry; directory != NULL && (entry = readdir(directory)) != NULL;) {
        const char *version = entry->d_name + strlen(prefix);
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0 ||
            strverscmp(version, kernel->version) < 0)
            continue;
        const char *image = real_path(tree, IMAGE_PREFIX, version);
        const char *found = real_path(tree, "/lib/modules/", version);
        found = found != NULL ? found : real_path(tree, "/usr/lib/modules/", version);
        if (image != NULL && found != NULL)
            *kernel = (struct vm_kernel){image, pool_text(version), found};
    }
    if (directory != NULL)
        closedir(directory);
    return kernel->image != NULL;
}

char *vm_kernel_find(const char *tree, struct vm_kernel *kernel)
{
    FREEING char *const real = tree == NULL ? NULL : realpath(tree, NULL);
    if (tree != NULL && real == NULL)
        return format_text("--kernel %s: %m", tree);
    if (tree != NULL && !find_in(strcmp(real, "/") == 0 ? "" : real, kernel))
        return format_text("--kernel %s: it has no boot/vmlinuz-VERSION of Linux " OLDEST_KERNEL
                           " or later with lib/modules/VERSION beside it; unpack a kernel package "
                           "there with `dpkg-deb -x`",
                           tree);
    if (tree == NULL && !find_in(VM_KERNEL_TREE, kernel) && !find_in("", kernel))
        return format_text("there is no kernel for the guest in /boot or " VM_KERNEL_TREE
                           "; unpack a package such as Debian's linux-image-VERSION-cloud-amd64 "
                           "with `dpkg-deb -x PACKAGE " VM_KERNEL_TREE "`, or pass --kernel DIR");
    struct stat status;
    if (stat(kernel->image, &status) == 0 && status.st_uid != getuid() &&
        !(status.st_mode & S_IROTH))
        return format_text("only its owner can read the kernel %s; unpack its package in "
                           "another directory, and pass --kernel DIR",
                           kernel->image);
    return NULL;
}

char *vm_file_find(const struct vm_file *file, struct vm_source *found)
{
#ifndef __x86_64__
    return format_text("virtual machines are supported only on x86-64");
#endif
    for (size_t i = 0; i < COUNT_OF(file->sources) && file->sources[i].path != NULL; i++) {
        *found =
            (struct vm_source){kernel_file_trusted(file->sources[i].path), file->sources[i].place};
        if (found->path != NULL)
            return NULL;
        if (errno == EPERM)
            return format_text("%s is at %s, which a user other than root can change", file->name,
                               file->sources[i].path);
    }
    return format_text("%s is not at %s; install the package %s", file->name, file->sources[0].path,
                       file->package);
}

char *vm_kvm_fault(void)
{
    /* Root's workload is another user, who has only the device's group. */
    struct stat device;
    const bool is_roots_alone = getuid() == 0 && stat(VM_KVM, &device) == 0 &&
                                !(device.st_mode & S_IWOTH) &&
                                (device.st_gid == 0 || !(device.st_mode & S_IWGRP));
    errno = EACCES;
    CLOSING const int kvm = is_roots_alone ? -1 : open(VM_KVM, O_RDWR | O_CLOEXEC);
    if (kvm >= 0 && ioctl(kvm, KVM_GET_API_VERSION, 0) == KVM_API_VERSION)
        return NULL;
    return format_text("the workload's user cannot use " VM_KVM ": %m; %s",
                       errno == EACCES ? "give it to the group kvm with mode 660, and launch as "
                                         "root or as a member of that group"
                                       : "turn hardware virtualization on");
}

static void require(const struct view *view, const char *fault)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    if (fault != NULL)
        fail_rule(policy, policy_own_kernel(policy)->origin, "%s", fault);
}

static void bind_module(const struct view *view, struct step_list *list,
                        const struct vm_kernel *kernel, size_t index)
{
    static const char *const endings[] = {".ko", ".ko.xz", ".ko.zst", ".ko.gz"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        FREEING char *const name = format_text("%s%s", modules[index].path, endings[i]);
        const char *source = real_path(kernel->modules, "/kernel/", name);
        if (source == NULL)
            continue;
        FREEING char *const place =
            format_text(VM_MODULES "/%02zu-%s", index, strrchr(name, '/') + 1);
        kernel_files_bind(view, list, source, pool_text(place), RIGHT_READ_FILE);
        return;
    }
}

/* A workload must not leave a newer kernel, or one more module, for the next run to find. */
static void guard_search(const struct view *view, const struct vm_kernel *kernel)
{
    FREEING char *const given = view->roots.launch->options.kernel == NULL
                                    ? NULL
                                    : realpath(view->roots.launch->options.kernel, NULL);
    const char *const trees[] = {given, VM_KERNEL_TREE, ""};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        FREEING char *const boot = format_text("%s/boot", trees[i] == NULL ? "" : trees[i]);
        const char *real = walk(NULL, boot).path;
        if (real != NULL)
            kernel_files_guard(view, real);
    }
    kernel_files_guard(view, kernel->modules);
}

/* Without KVM, init refuses the launch: only it has the user who will open the device. */
void vm_files_add_steps(const struct view *view, struct step_list *list)
{
    const struct launch *launch = view->roots.launch;
    FOR_EACH(file, vm_monitor_files) {
        struct vm_source source = {0};
        require(view, vm_file_find(file, &source));
        kernel_files_bind(view, list, source.path, source.place,
                          RIGHT_READ_FILE | (file->is_code ? RIGHT_EXECUTE : 0));
    }
    struct vm_kernel kernel = {0};
    require(view, vm_kernel_find(launch->options.kernel, &kernel));
    guard_search(view, &kernel);
    kernel_files_bind(view, list, kernel.image, VM_KERNEL, RIGHT_READ_FILE);
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (!modules[i].is_for_network || policy_grants_a_host(&launch->bundle.policy))
            bind_module(view, list, &kernel, i);
    if (launch->options.emulate || access(VM_KVM, F_OK) < 0)
        return;
    /* The monitor knows the device only by its usual path. */
    step_list_add(list, (struct step){.kind = STEP_NODE, .path = VM_KVM, .mode = S_IFREG});
    step_list_add(list, (struct step){.kind = STEP_BIND,
                                      .origin = policy_own_kernel(&launch->bundle.policy)->origin,
                                      .path = VM_KVM,
                                      .mode = S_IFCHR,
                                      .attributes = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC});
}
