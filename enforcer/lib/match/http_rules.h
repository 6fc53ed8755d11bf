/*
 * This module decides HTTP requests to inspected hosts. The gate and the review tools all use it.
 * It makes no system call, and needs no rights.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

enum {
    REQUEST_PATH_MAX = 8 << 10 /* of a normal form, with its NUL */
};

/* Stands for a GET that asks to become a WebSocket. No other method covers it, nor does `*`. */
#define METHOD_WEBSOCKET "WEBSOCKET"

struct http_request {
    const char *name; /* in normal form */
    uint16_t port;
    const char *method; /* upper case */
    const char *target; /* the path as sent, perhaps with a query */
};

struct request_verdict {
    bool allowed;
    bool asks;         /* only after a person's yes to this request; never if `by_connect` */
    bool by_connect;   /* no `request` rule is on that port, so the rules for connections decided */
    origin_id origin;  /* the most specific grant, the denial, or ORIGIN_BASELINE */
    const char *fault; /* if its form is why it is refused: a static phrase. Else NULL */
};

/*
 * Writes the path of a target in normal form: no query, and an escape only where one is needed.
 * Returns NULL, or why servers may read this path in different ways.
 */
const char *request_path_normalise(const char *target, char out[REQUEST_PATH_MAX]);

/* Whether the gate reads the requests to this port: a `request` or `secret` rule names it. */
bool host_is_inspected(const struct policy *policy, const char *name, uint16_t port);
bool policy_inspects(const struct policy *policy);

/* Whether a server answers this method with the request's own headers. */
bool method_echoes(const char *method);

/*
 * Whether the rule may match, in some server's reading of the path. An allowed request is charged
 * to the budget of each rule that does, but to one with `ask` only if it was asked about. To allow
 * it, one rule must match in every reading.
 */
bool request_rule_covers(const struct policy *policy, const struct request_rule *rule,
                         const struct http_request *request);
bool request_rule_has_budget(const struct request_rule *rule);
bool secret_rule_covers(const struct policy *policy, const struct secret_rule *rule,
                        const char *name, uint16_t port);

/* For any host: where `connect` grants TLS, it grants the requests inside. */
struct request_verdict match_request(const struct policy *policy,
                                     const struct http_request *request);
