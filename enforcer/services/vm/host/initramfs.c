/*
 * This file writes a cpio archive in the kernel's `newc` format. The guest gets the bundle and the
 * plan, as init has them. Of the command line it gets only the command: the options may hold a
 * proxy's password.
 */
#include "enforcer/services/vm/host/initramfs.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/join_request.h"
#include "enforcer/services/plan/transfer.h"
#include "enforcer/services/plan/vm_monitor.h"
#include "enforcer/services/vm/link/frames.h"

#define ACTION "write the guest's first root"

static void write_padded(int archive, const void *bytes, size_t size)
{
    must(write_all(archive, bytes, size), ACTION);
    const off_t end = must(lseek(archive, 0, SEEK_CUR), ACTION);
    must(write_all(archive, "\0\0\0", (size_t)-end % 4), ACTION);
}

static void add_entry(int archive, const char *name, mode_t mode, const void *bytes, size_t size)
{
    FREEING char *const header = format_text("070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x%s", 0,
                                             mode, 0, 1, 0, size, 0, strlen(name) + 1, 0, name);
    write_padded(archive, header, strlen(header) + 1);
    write_padded(archive, bytes, size);
}

/* What follows a program's segments is for debuggers, and would only slow the boot. */
static size_t loaded_size(const uint8_t *program)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)program;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(program + header->e_phoff);
    size_t size = 0;
    for (size_t i = 0; i < header->e_phnum; i++)
        size = MAX(size, segments[i].p_offset + segments[i].p_filesz);
    return size;
}

static void add_file(int archive, const char *name, mode_t mode, const char *path)
{
    CLOSING const int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        fail("cannot read %s for the guest: %m", name);
    const size_t size = (size_t)status.st_size;
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        fail("cannot read %s for the guest: %m", name);
    add_entry(archive, name, S_IFREG | mode, bytes, mode & S_IXUSR ? loaded_size(bytes) : size);
    munmap(bytes, size);
}

static void add_start(int archive, const struct launch *launch)
{
    struct guest_start start = {.uid = launch->workload.uid,
                                .gid = launch->workload.gid,
                                .umask = umask(0),
                                .blocked = launch->signal_mask,
                                .ignored = ignored_signals(),
                                .is_emulated = launch->options.emulate,
                                .gated = launch->gated,
                                .writes_as_another = launch->writes_as_another};
    umask(start.umask);
    start.group_count =
        (uint32_t)must(getgroups(GUEST_MOST_GROUPS, start.groups), "list the workload's groups");
    (void)snprintf(start.user, sizeof(start.user), "%s", launch->workload.name);
    (void)snprintf(start.home, sizeof(start.home), "%s", launch->home);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        must(getrlimit(resource, &start.limits[resource]), "read a resource limit");
    must(getrandom(start.seed, sizeof(start.seed), 0), "draw random numbers for the guest");
    add_entry(archive, GUEST_START, S_IFREG | 0400, &start, sizeof(start));
}

/* The guest's init asks only whether these options were given. */
static void add_command_line(int archive, const struct options *options)
{
    const char *const words[] = {SERVICES_PROGRAM,
                                 GUEST_BUNDLE,
                                 options->audit != NULL ? "--audit=host" : NULL,
                                 options->approver != NULL ? "--approver=host" : NULL,
                                 options->name != NULL ? "--name=host" : NULL,
                                 options->hold != NULL ? "--hold=host" : NULL,
                                 options->trace ? "--trace" : NULL,
                                 options->quiet ? "--quiet" : NULL,
                                 options->probe ? "--probe" : NULL,
                                 "--"};
    FREEING char *line = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&line, &size);
    if (stream == NULL)
        fail("out of memory");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i] != NULL)
            (void)fprintf(stream, "%s%c", words[i], '\0');
    for (char *const *word = options->command; *word != NULL; word++)
        (void)fprintf(stream, "%s%c", *word, '\0');
    if (ferror(stream) || fclose(stream) != 0)
        fail("out of memory");
    add_entry(archive, GUEST_WORDS, S_IFREG | 0400, line, size);
}

/* A `noexec` that the host has set itself does not reach the guest through the file server. */
static void add_plan(int archive, const struct plan *plan)
{
    LIST(struct step) steps = {0};
    FOR_EACH(step, plan->layout.steps) {
        struct statvfs system;
        if (path_within(step->path, KERNEL_DIRECTORY) || strcmp(step->path, VM_KVM) == 0)
            continue;
        struct step *copy = PUSH(steps);
        *copy = *step;
        if (step->kind == STEP_BIND && !(step->attributes & MOUNT_ATTR_NOEXEC) &&
            statvfs(step->path, &system) == 0 && (system.f_flag & ST_NOEXEC))
            copy->attributes |= MOUNT_ATTR_NOEXEC;
    }
    struct plan guests = *plan;
    guests.layout = (struct layout){.steps = {steps.items, steps.count}};
    guests.streams = stream_modes_in_guest(plan->streams);
    guests.cores = NULL;
    size_t size = 0;
    FREEING char *const bytes = transfer_pack_plan(&guests, &size);
    add_entry(archive, GUEST_PLAN, S_IFREG | 0400, bytes, size);
    free(steps.items);
}

int initramfs_make(const struct launch *launch, const struct plan *plan)
{
    const int archive = must(memfd_create("initramfs", MFD_CLOEXEC), ACTION);
    add_file(archive, SERVICES_PROGRAM, 0500, KERNEL_SERVICES);
    add_entry(archive, GUEST_MODULES, S_IFDIR | 0700, "", 0);
    FOR_EACH(step, plan->layout.steps)
        if (step->kind == STEP_BIND && path_within(step->path, VM_MODULES)) {
            FREEING char *const name = format_text(GUEST_MODULES "%s", strrchr(step->path, '/'));
            add_file(archive, name, 0400, step->path);
        }
    add_start(archive, launch);
    add_command_line(archive, &launch->options);
    add_entry(archive, GUEST_BUNDLE, S_IFREG | 0400, launch->bytes, launch->size);
    add_plan(archive, plan);
    add_entry(archive, "TRAILER!!!", 0, "", 0);
    return archive;
}
