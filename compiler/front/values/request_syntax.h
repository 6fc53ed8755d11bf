/* A request is something that a workload might try, as `expect` and `ambit explain` take it. */
#pragma once

#include "compiler/front/values/host_target.h"
#include "grammar/tree.h"

enum request_kind {
    REQUEST_READ,
    REQUEST_WRITE,
    REQUEST_LOAD,
    REQUEST_DEVICE,
    REQUEST_SOCKET,
    REQUEST_RUN,
    REQUEST_CONNECT,
    REQUEST_HTTP,
    REQUEST_LISTEN,
    REQUEST_ENV,
    REQUEST_SYSCALL,
    REQUEST_SCRATCH,
    REQUEST_KEEP,
    REQUEST_SECRET,
    REQUEST_KINDS
};

/* The first word of each kind of request. */
const char *request_keyword(enum request_kind kind);

/* A path is in normal form, or else relative to the working directory: `.`, `./a` or `./../a`. */
struct request {
    enum request_kind kind;
    const char *subject;     /* the path, command, variable, call or method */
    TABLE(char *) arguments; /* of a command, after its name */
    struct target target;    /* one host and one port; for `listen`, on localhost */
    uint32_t protocol;       /* the one that `connect` named, or 0 */
};

/*
 * Reads `count` words, at least one, which must outlive the request. Returns NULL, or what is wrong
 * with the word at `*culprit`. It does not know which parameters are declared.
 */
const struct problem *request_parse(struct arena *arena, const char *const *words, size_t count,
                                    struct request *request, size_t *culprit);

/* The words as one line, quoted where a rule would need it. */
const char *request_spelling(struct arena *arena, const char *const *words, size_t count);

struct expectation {
    enum expected_verdict verdict;
    struct request request;
    struct span span;
    const char *text;   /* the request, spelt as in a rule */
    const char *reason; /* from `because`, or empty */
};

typedef TABLE(struct expectation) expectation_table;
