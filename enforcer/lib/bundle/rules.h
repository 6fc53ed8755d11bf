/*
 * These are the records of a bundle that the privileged core never reads. The services and the
 * compiler do, and they read a bundle whole. policy.h says what holds for every record.
 */
#pragma once

#include <linux/filter.h>

#include "enforcer/lib/bundle/sections.h"

/* The kinds that a rule can have, as a set of bits: all but MOUNT_LOADER to MOUNT_EMPTY. */
#define PATH_RULE_KINDS (((1U << MOUNT_KINDS) - 1) & ~((2U << MOUNT_EMPTY) - (1U << MOUNT_LOADER)))

/* Rules of one kind on one path are merged: the strictest flags and the smallest size stay. */
struct path_rule {
    origin_id origin;
    text_id path;
    uint32_t kind;
    uint32_t flags;
    uint64_t size; /* bytes, for `draft` and `scratch`, with the default filled in */
};

/* A policy has at most one. */
struct image_rule {
    origin_id origin;
    text_id name;   /* without a tag */
    text_id digest; /* of SHA-256, in lower-case hexadecimal */
};

/* The `at` of a path rule. It holds for every rule on that path and beneath it. */
struct place_rule {
    origin_id origin;
    text_id path;  /* it has no wildcard */
    text_id place; /* it starts with `/` or `~/` */
};

/* A policy has at most one. */
struct workdir_rule {
    origin_id origin;
    text_id path;
};

/* One directory of the workload's PATH, in search order, the three defaults included. */
struct search_dir {
    origin_id origin;
    text_id path;
};

enum guard_kind {
    GUARD_DENY = 0,
    GUARD_ONLY = 1,
    GUARD_ASK = 2,
    GUARD_RATE = 3,
    GUARD_TOTAL = 4,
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

enum host_kind {
    HOST_NAME = 0,
    HOST_WILDCARD = 1,
    HOST_ADDRESS = 2,
    HOST_LOCALHOST = 3,
    HOST_KINDS
};

enum protocol {
    PROTOCOL_TCP = 1 << 0,
    PROTOCOL_TLS = 1 << 1,
    PROTOCOL_HTTP = 1 << 2,
    PROTOCOL_UDP = 1 << 3,
    PROTOCOL_REQUESTS = 1 << 4, /* implied by a `request` rule: only matching requests pass */
    PROTOCOL_ECH = 1 << 5,      /* in verdicts only: TLS whose hello may hide another name */
    STORED_PROTOCOLS = PROTOCOL_ECH - 1,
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
    uint32_t flags;
    struct budget budget;
};

enum variable_kind {
    VARIABLE_PASS = 0,
    VARIABLE_SET = 1,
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

/* The stand-in IPv4 addresses of one name (count 1) or wildcard, in host byte order. */
struct stand_in {
    text_id name;
    uint32_t kind; /* HOST_NAME or HOST_WILDCARD */
    uint32_t first;
    uint32_t count;
};

enum refusal_kind {
    REFUSAL_ALWAYS = 0,
    REFUSAL_BY_ARGUMENT = 1,
    REFUSAL_KINDS
};

/* Names a call that the allowlist refuses, for `--trace`. It decides nothing. */
struct refusable_call {
    origin_id origin; /* the denial, or ORIGIN_BASELINE */
    uint32_t kind;
    uint32_t number;
    char name[28]; /* padded with NULs; it may have none */
};

/* Whether the run goes on when its memory runs out. */
bool policy_kills_largest(const struct policy *policy);

/* The rule `isolation vm` or `isolation gvisor`, or NULL if the workload uses the host's kernel. */
const struct setting *policy_own_kernel(const struct policy *policy);

enum condition_kind {
    CONDITION_NOT_WITHIN = 0,
    CONDITION_NOT_BENEATH = 1, /* the two paths may be equal */
    CONDITION_KINDS
};

/* The proof of `--within` left out the launches at which `inner` lies in `outer`. */
struct launch_condition {
    text_id inner;
    text_id outer; /* it may have wildcards, and `**` more than once */
    text_id rule;  /* of the boundary, with its file and line */
    uint32_t kind;
};

/* The format of the section with this id, which is below SECTION_IDS. */
const struct section_format *bundle_section(size_t id);

/*
 * Checks `bytes`, which must be aligned to 8, and points `bundle` into them. Returns NULL, or what
 * is wrong. After success every origin, text and slice is within bounds, and every kind and flag
 * is known.
 */
const char *bundle_read(const uint8_t *bytes, size_t size, struct bundle *bundle);

/* The same for bytes that the core has passed through `bundle_open`, so they are not hashed again.
 */
const char *bundle_read_from_core(const uint8_t *bytes, size_t size, struct bundle *bundle);
