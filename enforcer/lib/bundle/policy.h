/*
 * The resolved policy: the one normal form of a policy's rules.
 *
 * The compiler builds it, a bundle stores its tables unchanged, and every decision function reads
 * it. Records are little-endian and have no implicit padding. Each starts with its origin, then
 * its texts, then its kind, so that one loop in the reader can check them all.
 *
 * A path is `/absolute`, `~`, `~/below`, `$param` or `$param/below`, with no empty, `.` or `..`
 * component and no trailing slash. `*` is always a wildcard. A command is a path or a bare name.
 * A list is one text in which a newline ends each item.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TABLE(type)                                                                                \
    struct {                                                                                       \
        const type *items;                                                                         \
        size_t count;                                                                              \
    }
#define FOR_EACH(item, table)                                                                      \
    for (__typeof__(*(table).items) *item = (table).items;                                         \
         (item) != NULL && (item) < (table).items + (table).count; (item)++)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The offset of a string in `policy.texts`. Offset 0 is the empty string. */
typedef uint32_t text_id;
/* An index into `policy.origins`. */
typedef uint32_t origin_id;
/* Origin 0 stands for the fixed baseline, and for "no rule" in a refusal. */
enum {
    ORIGIN_BASELINE = 0
};

/* Where a rule was written. Each item of a list has its own. */
struct origin {
    origin_id used_by; /* the `use` rule that brought the file in; always a lower index, or 0 */
    text_id file;      /* relative to the top policy's directory, or `std/NAME` */
    text_id rule;      /* the one item, spelt as a rule: `connect a.test:443 upload 1MiB` */
    text_id reason;    /* from `because` */
    uint32_t line;
    uint32_t column;
};

enum setting_kind {
    SETTING_RUN_ANY,
    SETTING_NETWORK_DIRECT,
    SETTING_REQUIRE_EBPF,
    SETTING_REQUIRE_SOCKET_RULES,
    SETTING_IN_PLACE,
    SETTING_SHARED_NETWORK,
    SETTING_ECH, /* some rule has RULE_ECH, a flag that older enforcers would overlook */
    SETTING_KINDS
};

struct setting {
    origin_id origin;
    uint32_t kind;
};

struct param {
    origin_id origin;
    text_id name;
    text_id under;    /* a list of `/` or `~` paths; empty means anywhere */
    text_id fallback; /* empty, `cwd`, or a `/` or `~` path */
};

enum path_kind {
    PATH_READ,
    PATH_WRITE,
    PATH_DRAFT,
    PATH_SCRATCH,
    PATH_PROTECT,
    PATH_HIDE,
    PATH_DEVICE,
    PATH_SOCKET,
    PATH_RUN,
    PATH_DENY_RUN,
    PATH_LOAD,
    PATH_KINDS
};

enum rule_flag {
    RULE_OPTIONAL = 1 << 0,
    RULE_BEST_EFFORT = 1 << 1,
    RULE_DENY = 1 << 2,
    RULE_PRIVATE = 1 << 3,
    RULE_ECH = 1 << 4,
};

/* Rules of one kind on one path are merged: the strictest flags and the smallest size stay. */
struct path_rule {
    origin_id origin;
    text_id path;
    uint32_t kind;
    uint32_t flags;
    uint64_t size; /* bytes, for `draft` and `scratch`, with the default filled in */
};

/* One directory of the workload's PATH, in search order, the three defaults included. */
struct search_dir {
    origin_id origin;
    text_id path;
};

enum guard_kind {
    GUARD_DENY,
    GUARD_ONLY,
    GUARD_ASK,
    GUARD_RATE,
    GUARD_TOTAL,
    GUARD_KINDS
};

/* Every guard on a command must pass. */
struct guard {
    origin_id origin;
    text_id command;
    text_id words; /* a list; under `only`, an empty item separates the alternatives */
    uint32_t kind;
    uint32_t count;  /* `rate` and `total` */
    uint32_t period; /* seconds, for `rate` */
};

/* Zero means that no budget of that kind was set. */
struct budget {
    uint64_t upload; /* bytes per run */
    uint32_t rate;   /* connections or requests per period */
    uint32_t period; /* seconds */
    uint64_t total;  /* connections or requests per run */
};

enum host_kind {
    HOST_NAME,
    HOST_WILDCARD,
    HOST_ADDRESS,
    HOST_LOCALHOST,
    HOST_KINDS
};

enum protocol {
    PROTOCOL_TCP = 1 << 0,
    PROTOCOL_TLS = 1 << 1,
    PROTOCOL_HTTP = 1 << 2,
    PROTOCOL_UDP = 1 << 3,
    PROTOCOL_REQUESTS = 1 << 4, /* implied by a `request` rule: only matching requests pass */
    PROTOCOL_ECH = 1 << 5,      /* in verdicts only: TLS whose hello may hide another name */
};

/* An IPv6 address, or an IPv4 address as `::ffff:a.b.c.d`. */
struct address {
    uint8_t bytes[16];
};

struct host_rule {
    origin_id origin;
    text_id name; /* lower-case ASCII, no trailing dot; a wildcard's is the part after `*.` */
    uint32_t kind;
    uint32_t flags;
    uint32_t protocols; /* one bit for a grant; for a denial, all that it covers */
    uint32_t prefix;    /* of `address`, 0 to 128; an IPv6 range never covers IPv4 addresses */
    struct address address;
    uint32_t port_low;
    uint32_t port_high;
    struct budget budget;
};

/* The IPv4 network that stand-in addresses come from. A policy has at most one. */
struct stand_in_range {
    origin_id origin;
    uint32_t length; /* of the prefix, at most 32 */
    uint32_t first;  /* in host byte order */
};

struct listen_rule {
    origin_id origin;
    uint32_t port;
};

struct request_rule {
    origin_id origin;
    text_id method; /* upper case, or `*` */
    text_id name;
    text_id path; /* starts with `/`; a last `*` matches any rest */
    uint32_t port;
    uint32_t reserved;
    struct budget budget;
};

struct secret_rule {
    origin_id origin;
    text_id variable;
    text_id name;
    uint32_t port;
};

enum variable_kind {
    VARIABLE_PASS,
    VARIABLE_SET,
    VARIABLE_KINDS
};

struct variable {
    origin_id origin;
    text_id name;
    text_id value; /* `${param}` is a parameter, `${~}` the home directory, `$$` a dollar sign */
    uint32_t kind;
};

struct syscall_rule {
    origin_id origin;
    text_id name; /* a system call, or `@group` */
    uint32_t flags;
};

enum limit_kind {
    LIMIT_MEMORY,     /* bytes */
    LIMIT_CPU,        /* thousandths of a core */
    LIMIT_CPU_TIME,   /* milliseconds */
    LIMIT_TIME,       /* milliseconds */
    LIMIT_PROCESSES,  /* threads */
    LIMIT_DISK_IO,    /* bytes a second */
    LIMIT_BANDWIDTH,  /* bytes a second */
    LIMIT_OUTPUT,     /* bytes */
    LIMIT_OPEN_FILES, /* descriptors */
    LIMIT_FILE_SIZE,  /* bytes */
    LIMIT_KINDS
};

/* At most one of each kind: the smallest value, best-effort only if every rule says so. */
struct limit {
    origin_id origin;
    uint32_t kind;
    uint64_t value;
    uint32_t flags;
    uint32_t reserved;
};

/* Tables are sorted by their content, never by where a rule stood; `search` keeps its order. */
struct policy {
    TABLE(char) texts;
    TABLE(struct origin) origins;
    TABLE(struct setting) settings;
    TABLE(struct param) params;
    TABLE(struct path_rule) paths;
    TABLE(struct search_dir) search;
    TABLE(struct guard) guards;
    TABLE(struct host_rule) hosts;
    TABLE(struct listen_rule) listens;
    TABLE(struct request_rule) requests;
    TABLE(struct secret_rule) secrets;
    TABLE(struct variable) variables;
    TABLE(struct syscall_rule) syscalls;
    TABLE(struct limit) limits;
    TABLE(struct stand_in_range) stand_in_ranges;
};

const char *policy_text(const struct policy *policy, text_id text);

/* These two return NULL when the policy has no such rule. */
const struct setting *policy_setting(const struct policy *policy, enum setting_kind kind);
const struct limit *policy_limit(const struct policy *policy, enum limit_kind kind);

/* Whether any rule lets traffic in or out. */
bool policy_has_network(const struct policy *policy);

/* Writes "`RULE` (FILE:LINE)", or "the baseline", cut to fit. Returns `out`. */
const char *policy_cite(const struct policy *policy, origin_id origin, char *out, size_t size);
