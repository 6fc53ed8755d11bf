/* This file loads a bundle's eBPF programs around a unit test. */
#include "tests/unit/support/ebpf_bench.h"

#include <bpf/bpf.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int parent = -1;
static int cgroup = -1;
static int steering = -1;
static int maps[MAP_ROLES] = {-1, -1, -1, -1};
static char name[64];

static int must(int result, const char *step)
{
    if (result < 0)
        err(1, "%s", step);
    return result;
}

void bench_enter_network(void)
{
    must(unshare(CLONE_NEWNET), "unshare");
    char *const command[] = {"sh", "-ec",
                             "ip link set lo up\n"
                             "for range in 203.0.113.0/24 198.16.0.0/14 2001:db8::/32; do\n"
                             "    ip route add local $range dev lo\n"
                             "done\n"
                             "ip address add 2001:db8::1 dev lo nodad",
                             NULL};
    pid_t child = 0;
    int status = 1;
    if (posix_spawnp(&child, "sh", NULL, NULL, command, environ) != 0 ||
        waitpid(child, &status, 0) != child || status != 0)
        errx(1, "cannot set up lo");
}

static int open_own_cgroup(void)
{
    const char *root =
        access("/sys/fs/cgroup/unified", F_OK) == 0 ? "/sys/fs/cgroup/unified" : "/sys/fs/cgroup";
    char line[1024] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (file == NULL)
        err(1, "/proc/self/cgroup");
    while (strncmp(line, "0::", 3) != 0)
        if (fgets(line, sizeof(line), file) == NULL)
            errx(1, "no cgroup v2 tree");
    fclose(file);
    line[strcspn(line, "\n")] = '\0';

    char path[2048];
    snprintf(path, sizeof(path), "%s%s", root, line + 3);
    return must(open(path, O_DIRECTORY | O_CLOEXEC), path);
}

static void join(int directory)
{
    const int file = must(openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC), "cgroup.procs");
    must((int)write(file, "0", 1), "joining a cgroup");
    close(file);
}

void bench_enter_cgroup(void)
{
    if (parent < 0) {
        parent = open_own_cgroup();
        must(atexit(bench_leave), "atexit");
    }
    snprintf(name, sizeof(name), "ebpf-test-%d", getpid());
    must(mkdirat(parent, name, 0755), "making a cgroup");
    cgroup = must(openat(parent, name, O_DIRECTORY | O_CLOEXEC), name);
    join(cgroup);
}

static int make_map(const struct bundle *bundle, const struct ebpf_map *map, const int *listeners)
{
    const struct bpf_map_create_opts options = {.sz = sizeof(options), .map_flags = map->flags};
    const int fd = must(
        bpf_map_create(map->type, NULL, map->key_size, map->value_size, map->max_entries, &options),
        "making a map");
    uint32_t count = map->max_entries;
    if (map->role == MAP_TABLE) {
        must(bpf_map_update_batch(fd, bundle->ebpf_keys.items, bundle->ebpf_values.items, &count,
                                  NULL),
             "filling the table");
        must(bpf_map_freeze(fd), "freezing the table");
    }
    for (uint32_t i = 0; map->role == MAP_LISTENERS && listeners != NULL && i < count; i++)
        must(bpf_map_update_elem(fd, &i, &listeners[i], BPF_ANY), "adding a listener");
    close(maps[map->role]);
    maps[map->role] = fd;
    return fd;
}

static void attach(const struct bundle *bundle, const struct ebpf_program *program, const int *fds)
{
    static char log[1 << 16];
    struct bpf_prog_load_opts options;
    memset(&options, 0, sizeof(options));
    options.sz = sizeof(options);
    options.expected_attach_type = program->attach_type;
    options.fd_array = fds;
    options.log_buf = log;
    options.log_size = sizeof(log);
    const int fd =
        must(bpf_prog_load(program->type, NULL, policy_text(&bundle->policy, program->licence),
                           bundle->ebpf_code.items + program->first, program->count, &options),
             log);
    if (program->attach_type == BPF_SK_LOOKUP) {
        const int network = must(open("/proc/self/ns/net", O_CLOEXEC), "opening the namespace");
        close(steering);
        steering = must(bpf_link_create(fd, network, BPF_SK_LOOKUP, NULL), "linking a program");
        close(network);
    } else {
        must(bpf_prog_attach(fd, cgroup, program->attach_type, 0), "attaching a program");
    }
    close(fd);
}

void bench_load(const struct bundle *bundle, const int *listeners)
{
    int fds[MAP_ROLES] = {0};
    for (size_t i = 0; i < bundle->ebpf_maps.count; i++)
        fds[i] = make_map(bundle, &bundle->ebpf_maps.items[i], listeners);
    FOR_EACH(program, bundle->ebpf_programs)
        attach(bundle, program, fds);
}

int bench_map(enum map_role role)
{
    return maps[role];
}

void bench_leave(void)
{
    if (cgroup < 0)
        return;
    close(cgroup);
    close(steering);
    cgroup = steering = -1;
    join(parent);
    must(unlinkat(parent, name, AT_REMOVEDIR), "removing the cgroup");
}
