/*
 * Loads the bundle's eBPF programs. The compiler did the ELF work, so this needs no library.
 *
 * The filters are attached to the run's cgroup itself, and not through links. They then hold for as
 * long as the cgroup exists, even if the supervisor is killed.
 */
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "enforcer/core/core.h"

#define POINTER(pointer) ((uint64_t)(uintptr_t)(pointer))

/* The kernel wants every byte that a command does not use to be zero. */
#define ATTRIBUTES(name)                                                                           \
    union bpf_attr name;                                                                           \
    memset(&(name), 0, sizeof(name))

/* Descriptors, by `enum map_role`, and that of the program that is yet to steer connections. */
static int maps[MAP_ROLES] = {-1, -1, -1, -1};
static int steering = -1;

static int call(enum bpf_cmd command, union bpf_attr *attributes, const char *action)
{
    const long result = syscall(SYS_bpf, command, attributes, sizeof(*attributes));
    if (result < 0)
        fail("cannot %s: %m; as root, network rules need eBPF, with CAP_BPF and CAP_NET_ADMIN",
             action);
    return (int)result;
}

static void fill_table(const struct bundle *bundle, const struct ebpf_map *map, int table)
{
    ATTRIBUTES(fill);
    fill.batch.map_fd = (uint32_t)table;
    fill.batch.keys = POINTER(bundle->ebpf_keys.items);
    fill.batch.values = POINTER(bundle->ebpf_values.items);
    fill.batch.count = (uint32_t)(bundle->ebpf_keys.count / map->key_size);
    call(BPF_MAP_UPDATE_BATCH, &fill, "fill the eBPF table");

    ATTRIBUTES(freeze);
    freeze.map_fd = (uint32_t)table;
    call(BPF_MAP_FREEZE, &freeze, "freeze the eBPF table");
}

static int make_map(const struct bundle *bundle, const struct ebpf_map *map)
{
    ATTRIBUTES(make);
    make.map_type = map->type;
    make.key_size = map->key_size;
    make.value_size = map->value_size;
    make.max_entries = map->max_entries;
    make.map_flags = map->flags;
    (void)snprintf(make.map_name, sizeof(make.map_name), "%s",
                   policy_text(&bundle->policy, map->name));
    const int made = call(BPF_MAP_CREATE, &make, "make an eBPF map");
    if (map->role == MAP_TABLE)
        fill_table(bundle, map, made);
    return made;
}

static int load_program(const struct bundle *bundle, const struct ebpf_program *program,
                        const int *by_index)
{
    ATTRIBUTES(load);
    load.prog_type = program->type;
    load.expected_attach_type = program->attach_type;
    load.insns = POINTER(bundle->ebpf_code.items + program->first);
    load.insn_cnt = program->count;
    load.license = POINTER(policy_text(&bundle->policy, program->licence));
    load.fd_array = POINTER(by_index);
    (void)snprintf(load.prog_name, sizeof(load.prog_name), "%s",
                   policy_text(&bundle->policy, program->name));
    return call(BPF_PROG_LOAD, &load, "load an eBPF program");
}

/* With BPF_F_ALLOW_MULTI, the filters of the cgroups above still apply too. */
static void attach(int cgroup, int program, uint32_t type)
{
    ATTRIBUTES(attachment);
    attachment.target_fd = (uint32_t)cgroup;
    attachment.attach_bpf_fd = (uint32_t)program;
    attachment.attach_type = type;
    attachment.attach_flags = BPF_F_ALLOW_MULTI;
    call(BPF_PROG_ATTACH, &attachment, "attach an eBPF program");
    close(program);
}

void ebpf_attach(struct run *run)
{
    const struct bundle *bundle = &run->launch.bundle;
    int by_index[MAP_ROLES] = {-1, -1, -1, -1};
    FOR_EACH(map, bundle->ebpf_maps)
        maps[map->role] = by_index[map - bundle->ebpf_maps.items] = make_map(bundle, map);
    FOR_EACH(program, bundle->ebpf_programs) {
        const int loaded = load_program(bundle, program, by_index);
        if (program->attach_type == BPF_SK_LOOKUP)
            steering = loaded;
        else
            attach(cgroups_directory(&run->cgroups, CONTROLLER_UNIFIED), loaded,
                   program->attach_type);
    }
    run->launch.descriptors[SLOT_REFUSALS] = maps[MAP_REFUSALS];
    run->launch.descriptors[SLOT_LOST_REFUSALS] = maps[MAP_LOST];
}

void ebpf_steer(struct run *run, int listener)
{
    int family = 0;
    must(getsockopt(listener, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)}),
         "examine the gate's listener");
    const uint32_t key = family == AF_INET6;
    const uint64_t value = (uint64_t)listener;
    ATTRIBUTES(entry);
    entry.map_fd = (uint32_t)maps[MAP_LISTENERS];
    entry.key = POINTER(&key);
    entry.value = POINTER(&value);
    call(BPF_MAP_UPDATE_ELEM, &entry, "give eBPF the gate's listener");
    if (steering < 0)
        return;

    CLOSING const int network = must(ioctl(listener, SIOCGSKNS), "find the sandbox's network");
    ATTRIBUTES(link);
    link.link_create.prog_fd = (uint32_t)steering;
    link.link_create.target_fd = (uint32_t)network;
    link.link_create.attach_type = BPF_SK_LOOKUP;
    run->steering_link = call(BPF_LINK_CREATE, &link, "steer connections to the gate");
    close(steering);
    steering = -1;
}
