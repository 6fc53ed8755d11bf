/*
 * The record holds what a job did. The watch stage fills it in, and the propose stage reads it. All
 * of it lives in the arena.
 */
#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"

enum use_kind {
    USE_ENTER, /* a directory had to be there, but was not listed */
    USE_READ,
    USE_WRITE,
    USE_RUN,
    USE_LOAD,
    USE_SOCKET,
};

/* One thing that was done with a path, and succeeded. */
struct use {
    enum use_kind kind;
    const char *spelt; /* absolute, with the symlinks that the job went through */
    const char *path;  /* free of symlinks */
    /* What a rule can name: the path or, if the job made or removed it, the directory it was in. */
    const char *anchor;
    bool made;
    mode_t mode;
};

struct endpoint {
    struct address address;
    uint16_t port;
};

struct connection {
    struct endpoint peer;
    enum protocol protocol; /* from its first bytes; 0 if it sent none */
    const char *claim;      /* its TLS server name or Host header, unchecked; or NULL */
    uint16_t proxied_port;  /* if not 0, the peer is a proxy that was asked for `claim` */
    size_t answers_before;  /* how many answers had come by then */
    bool failed;
};

struct dns_answer {
    const char *name; /* as the job asked for it; unchecked */
    struct address address;
};

struct served_port {
    uint16_t port;
    bool chosen; /* by the job, not by the kernel */
};

struct record {
    struct arena *arena;
    TABLE(struct use) uses;
    TABLE(struct connection *) connections;
    TABLE(struct dns_answer) answers;
    TABLE(struct served_port) served;
    TABLE(struct seccomp_data) calls; /* that the default policy may refuse */
    uint64_t peaks[LIMIT_KINDS];
    bool started;
    int status;         /* as a shell gives it */
    bool unreadable;    /* some process kept its memory from us */
    bool foreign_calls; /* some process used another ABI */
};
