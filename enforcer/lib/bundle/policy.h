/*
 * The resolved policy is the one normal form of a policy's rules.
 *
 * The compiler builds it, a bundle stores its tables unchanged, and every decision function reads
 * it. Records are little-endian, have no implicit padding, and start with their origin. They are
 * stored, so no record and no number here ever changes; the last member of an enum only counts.
 *
 * This header has the records that the privileged core reads, and rules.h has the rest.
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
/*
 * Origin 0 stands for the fixed baseline, and for "no rule" in a refusal. Its `rule` names the
 * compiler, as in `ambit 1.2.3`, or is empty.
 */
#define ORIGIN_BASELINE 0U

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
    SETTING_RUN_ANY = 0,
    SETTING_NETWORK_DIRECT = 1,
    SETTING_REQUIRE_EBPF = 2,
    SETTING_REQUIRE_SOCKET_RULES = 3,
    SETTING_IN_PLACE = 4,
    SETTING_SHARED_NETWORK = 5,
    SETTING_ECH = 6,  /* some rule has RULE_ECH, a flag that older enforcers would overlook */
    SETTING_ASKS = 7, /* the same for RULE_ASK, and for the next */
    SETTING_RUN_ANY_ASKS = 8,    /* the `run any` that is also present says `ask` */
    SETTING_ANY_HOST = 9,        /* some wildcard has an empty name, and so is `*` */
    SETTING_KILL_LARGEST = 10,   /* the limit on memory has RULE_KILL_LARGEST */
    SETTING_GRACE = 11,          /* the limit on time has a grace */
    SETTING_REQUEST_UPLOAD = 12, /* some request has `upload`, which older gates would not count */
    SETTING_GVISOR = 16,
    SETTING_VM = 17,
};

/* The kinds above, as a set of bits. */
#define KNOWN_SETTINGS                                                                             \
    (((2U << SETTING_REQUEST_UPLOAD) - 1) | 1U << SETTING_GVISOR | 1U << SETTING_VM)

struct setting {
    origin_id origin;
    uint32_t kind;
};

struct param {
    origin_id origin;
    text_id name;
    text_id under;    /* a list of `/` or `~` paths; empty means anywhere */
    text_id fallback; /* empty, `cwd`, a `/` or `~` path, or `$env:NAME` for a variable's value */
};

/*
 * Path rules and the baseline's mounts share one numbering, and a new kind of either takes the next
 * free number. enforcer/lib/match/path_kinds.c says what each means.
 */
enum path_kind {
    PATH_READ = 0,
    PATH_WRITE = 1,
    PATH_DRAFT = 2,
    PATH_SCRATCH = 3,
    PATH_PROTECT = 4,
    PATH_HIDE = 5,
    PATH_DEVICE = 6,
    PATH_SOCKET = 7,
    PATH_RUN = 8,
    PATH_DENY_RUN = 9,
    PATH_LOAD = 10,
    MOUNT_LOADER = 11, /* runs as an ELF interpreter, if it lies where code may be mapped */
    MOUNT_PROC = 12,
    MOUNT_TERMINALS = 13,
    MOUNT_LINK = 14,      /* `detail` is the target */
    MOUNT_GENERATED = 15, /* `detail` is the content; `${user}`, `${uid}` and so on are filled in */
    MOUNT_EMPTY = 16,     /* an empty read-only directory, whatever tree it lies in */
    PATH_CHECKOUT = 17,
    PATH_KEEP = 18,
    MOUNT_KINDS
};

enum rule_flag {
    RULE_OPTIONAL = 1 << 0,
    RULE_BEST_EFFORT = 1 << 1,
    RULE_DENY = 1 << 2,
    RULE_PRIVATE = 1 << 3,
    RULE_ECH = 1 << 4,
    RULE_ASK = 1 << 5,
    RULE_FILE = 1 << 6, /* a `keep` of one file */
    RULE_KILL_LARGEST = 1 << 7,
};

/* Zero means that no budget of that kind was set. */
struct budget {
    uint64_t upload; /* bytes per run */
    uint32_t rate;   /* connections or requests per period */
    uint32_t period; /* seconds */
    uint64_t total;  /* connections or requests per run */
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

struct secret_rule {
    origin_id origin;
    text_id variable;
    text_id name;
    uint32_t port;
};

enum limit_kind {
    LIMIT_MEMORY = 0,     /* bytes */
    LIMIT_CPU = 1,        /* thousandths of a core */
    LIMIT_CPU_TIME = 2,   /* milliseconds */
    LIMIT_TIME = 3,       /* milliseconds */
    LIMIT_PROCESSES = 4,  /* threads */
    LIMIT_DISK_IO = 5,    /* bytes a second */
    LIMIT_BANDWIDTH = 6,  /* bytes a second */
    LIMIT_OUTPUT = 7,     /* bytes */
    LIMIT_OPEN_FILES = 8, /* descriptors */
    LIMIT_FILE_SIZE = 9,  /* bytes */
    LIMIT_KINDS
};

/* At most one of each kind: the smallest value, best-effort only if every rule says so. */
struct limit {
    origin_id origin;
    uint32_t kind;
    uint64_t value;
    uint32_t flags;
    uint32_t grace; /* milliseconds before the time limit at which SIGTERM is sent, or 0 */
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
    TABLE(struct image_rule) images;
    TABLE(struct place_rule) places;
    TABLE(struct workdir_rule) workdirs;
};

const char *policy_text(const struct policy *policy, text_id text);

/* These two return NULL when the policy has no such rule. */
const struct setting *policy_setting(const struct policy *policy, enum setting_kind kind);
const struct limit *policy_limit(const struct policy *policy, enum limit_kind kind);

/* Whether any rule lets traffic out; and whether any lets it in or out. */
bool policy_grants_a_host(const struct policy *policy);
bool policy_has_network(const struct policy *policy);

/* Writes "`RULE` (FILE:LINE)", or "the baseline", cut to fit. Returns `out`. */
const char *policy_cite(const struct policy *policy, origin_id origin, char *out, size_t size);
