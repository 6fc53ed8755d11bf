/*
 * A bundle holds a resolved policy, and the kernel programs and flat operations made from it.
 *
 * A file is a header, a directory of sections, and the sections themselves, each an array of one
 * record type that starts on a multiple of 8. docs/bundle-format.md describes it for other readers.
 */
#pragma once

#include <linux/bpf.h>

#include "enforcer/lib/bundle/policy.h"

#define BUNDLE_MAGIC "AMBITBC\n"
#define EXPIRY_LATEST 253402300799U /* the last second of the year 9999 */
enum {
    BUNDLE_VERSION = 1,
    BUNDLE_MAX_SIZE = 64 << 20,
    BUNDLE_HASH_SIZE = 32,
    SECTION_IDS = 36,    /* one more than the highest */
    MOST_PIDS = 4 << 20, /* that `pids.max` takes */
};

enum bundle_arch {
    ARCH_X86_64 = 1,
    ARCH_AARCH64 = 2
};
#if defined(__x86_64__)
#define ARCH_NATIVE ARCH_X86_64
#elif defined(__aarch64__)
#define ARCH_NATIVE ARCH_AARCH64
#endif

struct bundle_header {
    char magic[8];
    uint8_t checksum[BUNDLE_HASH_SIZE]; /* BLAKE2b-256 of every byte after this field */
    uint32_t version;
    uint32_t arch;
    uint32_t size; /* of the whole file */
    uint32_t section_count;
};

/* Entries are in rising order of `id`. An empty section is left out. */
struct section_entry {
    uint32_t id;
    uint32_t size;
};

/* One entry of the mount plan. Its path is still symbolic: the host is only known at launch. */
struct mount_entry {
    origin_id origin;
    text_id path;
    text_id detail;
    uint32_t kind;   /* enum path_kind */
    uint32_t flags;  /* enum rule_flag */
    uint32_t access; /* the Landlock rights that repeat this entry */
    uint64_t size;
};

enum controller {
    CONTROLLER_UNIFIED = 0, /* the v2 tree itself: eBPF and CPU accounting */
    CONTROLLER_MEMORY = 1,
    CONTROLLER_CPU = 2,
    CONTROLLER_PIDS = 3,
    CONTROLLER_IO = 4,
    CONTROLLER_KINDS
};

enum cgroup_flag {
    CGROUP_V1 = 1 << 0,
    CGROUP_V2 = 1 << 1,
    CGROUP_SWAP = 1 << 2,      /* the file may be missing on a host that has no swap */
    CGROUP_EACH_DISK = 1 << 3, /* written once a disk, after its "MAJOR:MINOR " */
};

/* One write to a file of the run's cgroup. */
struct cgroup_write {
    origin_id origin;
    text_id file;
    text_id value;
    uint32_t controller;
    uint32_t flags;
    uint32_t limit; /* enum limit_kind */
};

/* Stand-in addresses come from 198.18.0.0/15, unless the policy chooses. In host byte order. */
#define STAND_IN_NETWORK 0xc6120000U
#define STAND_IN_PREFIX 15
/* The sandbox's own address under any range, as private as its loopback. No name gets it. */
#define STAND_IN_SELF (STAND_IN_NETWORK + 1)

/* What the enforcer does with a map once it exists. */
enum map_role {
    MAP_TABLE = 0,     /* filled from `ebpf_keys` and `ebpf_values`, then frozen */
    MAP_REFUSALS = 1,  /* a ring buffer of `struct refusal` (bpf/egress.h) */
    MAP_LISTENERS = 2, /* a socket map: key 0 is the gate's IPv4 listener, key 1 its IPv6 one */
    MAP_LOST = 3,      /* a mappable array of one uint64_t: refusals that found the ring full */
    MAP_ROLES
};

struct ebpf_map {
    text_id name;
    uint32_t role;
    uint32_t type;
    uint32_t key_size;
    uint32_t value_size;
    uint32_t max_entries;
    uint32_t flags;
};

/*
 * A slice of `ebpf_code`. It names maps by their index in `ebpf_maps` (BPF_PSEUDO_MAP_IDX), so the
 * enforcer relocates nothing. BPF_SK_LOOKUP goes on the network namespace, all else on the cgroup.
 */
struct ebpf_program {
    text_id name;
    text_id licence;
    uint32_t type;
    uint32_t attach_type;
    uint32_t first;
    uint32_t count;
};

typedef TABLE(struct sock_filter) seccomp_program;

/* A view into the bytes given to the reader, which must outlive it. */
struct bundle {
    struct policy policy;
    TABLE(struct mount_entry) mounts;
    TABLE(struct cgroup_write) cgroup_writes;
    seccomp_program seccomp;               /* the allowlist */
    seccomp_program seccomp_setid;         /* added where a writable mount is ID-mapped */
    seccomp_program seccomp_no_unix;       /* added where abstract sockets cannot be scoped */
    seccomp_program seccomp_watch_exec;    /* notifies init of each exec */
    seccomp_program seccomp_watch_connect; /* the same, and of each connect; used without eBPF */
    TABLE(struct stand_in) stand_ins;      /* in rising order of address */
    TABLE(struct ebpf_map) ebpf_maps;
    TABLE(struct ebpf_program) ebpf_programs;
    TABLE(struct bpf_insn) ebpf_code;
    TABLE(uint8_t) ebpf_keys;
    TABLE(uint8_t) ebpf_values;
    TABLE(uint8_t) boundary; /* the hash of the policy given to `--within` */
    TABLE(struct refusable_call) refused_calls;
    TABLE(uint64_t) expiry; /* the first second, counted from 1970 in UTC, in which it is refused */
    TABLE(struct launch_condition) conditions;
    enum bundle_arch arch;
    uint8_t checksum[BUNDLE_HASH_SIZE];
};

/* Any table of a bundle, seen without its type. */
struct __attribute__((may_alias)) raw_table {
    const void *items;
    size_t count;
};

void bundle_checksum(const uint8_t *bytes, size_t size, uint8_t checksum[BUNDLE_HASH_SIZE]);

/*
 * Checks `bytes`, which must be aligned to 8, and points `bundle` into them. Returns NULL, or what
 * is wrong. It reads only the sections that the core acts on, and leaves the other tables empty.
 * Every other program uses `bundle_read`, in rules.h.
 */
const char *bundle_open(const uint8_t *bytes, size_t size, struct bundle *bundle);

/* Whether a rule of this kind has all of these flags. */
bool bundle_has_mount(const struct bundle *bundle, enum path_kind kind, uint32_t flags);
