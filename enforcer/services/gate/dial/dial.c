/*
 * This file takes a dial through its stages, and words the reason if one fails. It runs in the
 * gate, which has no privilege.
 */
#include "enforcer/services/gate/dial/dial.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/match/address.h"
#include "enforcer/services/gate/dial/race.h"
#include "enforcer/services/gate/dial/tunnel.h"
#include "enforcer/services/gate/wire/response.h"

#define LOOKUP_SECONDS 30.0
/* Behind a proxy the host's resolver is often dead: it gets a short timeout, and is then not asked
 * for a long time. */
#define PROXIED_LOOKUP_SECONDS 2.0
#define RESOLVER_REST_SECONDS 60.0

struct dial {
    const struct gate *gate;
    struct dial_request wanted;
    dial_callback *done;
    struct dial_result result;
    bool proxied;
    ev_timer timer;
    struct lookup lookup;
    struct race race;
    struct tunnel *tunnel;
};

static ev_tstamp resolver_rests_until;

/* `error` is that of `getaddrinfo`. `proxy` is NULL unless it is what was looked up. */
static char *failure_of_lookup(const struct proxy *proxy, int error)
{
    const bool is_unknown = error == EAI_NONAME || error == EAI_NODATA || error == EAI_ADDRFAMILY;
    if (proxy != NULL)
        return format_text("the host cannot resolve the proxy %s: %s; check --proxy", proxy->label,
                           is_unknown ? "no such name is known" : "its resolver gave no answer");
    if (is_unknown)
        return format_text("it is allowed, but the host cannot resolve it: no such name is known; "
                           "check its spelling, or pass --proxy if only a proxy knows it");
    return format_text("it is allowed, but the host's resolver gave no answer; check the host's "
                       "DNS settings, or pass --proxy if it has only a proxy");
}

/* `error` is that of `connect`, or ETIMEDOUT. `proxy` is NULL unless it is what was dialled. */
static char *failure_of_connect(const struct proxy *proxy, const struct dial_request *wanted,
                                int error)
{
    if (wanted->inside)
        return format_text("nothing in the sandbox accepts connections on that port of its "
                           "loopback; start the server there first");
    if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM)
        return format_text("the gate cannot make a socket: %s; open fewer connections at once, or "
                           "raise the launcher's `ulimit -Hn`",
                           strerror(error));
    if (proxy != NULL)
        return format_text("the proxy %s cannot be reached: %s; check --proxy, and that it is up",
                           proxy->label, strerror(error));
    if (error == ECONNREFUSED)
        return format_text("it is allowed, but nothing there accepts connections; check the port, "
                           "and that the server is up%s",
                           site_is_localhost(wanted->site) ? " on the host's loopback" : "");
    return format_text("it is allowed, but the host cannot reach it: %s; check the host's routes "
                       "and firewall, or pass --proxy if it needs one",
                       strerror(error));
}

static char *failure_of_tunnel(const struct proxy *proxy, enum tunnel_outcome outcome, int status)
{
    if (outcome == TUNNEL_SILENT)
        return format_text(
            "the proxy %s gave no answer in 30 s; check that it can reach the server",
            proxy->label);
    if (status != 0)
        return proxy_explain_status(proxy, status);
    return format_text(
        "the proxy %s %s; --proxy must name the port of a plain HTTP proxy", proxy->label,
        outcome == TUNNEL_HUNG_UP ? "hung up without an answer" : "did not answer in HTTP/1");
}

void dial_cancel(struct dial *dial)
{
    ev_timer_stop(EV_DEFAULT, &dial->timer);
    lookup_cancel(&dial->lookup);
    race_cancel(&dial->race);
    if (dial->tunnel != NULL)
        tunnel_cancel(dial->tunnel);
    free(dial);
}

const char *dial_describe_wait(const struct dial *dial)
{
    if (dial->lookup.pending)
        return "the run ended before the host's resolver had answered; check the host's DNS "
               "settings, or have the command wait longer";
    if (dial->proxied)
        return "the run ended before the proxy had answered; check --proxy, or have the command "
               "wait longer";
    return "the run ended before the server had accepted; check the host's routes and firewall, or "
           "have the command wait longer";
}

static void finish(struct dial *dial, int socket)
{
    dial_callback *done = dial->done;
    void *owner = dial->wanted.owner;
    struct dial_result result = dial->result;
    result.socket = socket;
    dial_cancel(dial);
    done(owner, &result);
}

/* Takes the detail over. */
static void give_up(struct dial *dial, enum cause cause, char *detail)
{
    dial->result.ruling = (struct ruling){.cause = cause, .detail = detail};
    finish(dial, -1);
    free(detail);
}

static const struct proxy *proxy_sought(const struct dial *dial)
{
    return dial->proxied ? dial->gate->proxy : NULL;
}

static void begin_lookup(struct dial *dial, const char *name, bool search)
{
    const char *obstacle = lookup_begin(&dial->lookup, name, search);
    if (obstacle != NULL)
        give_up(dial, CAUSE_EXHAUSTED, format_text("%s", obstacle));
}

static void connect_to_proxy(struct dial *dial);

/* Many proxies tunnel only to port 443, and expect plain HTTP to come as requests of its own. */
static bool declines_tunnel(int status)
{
    return status == HTTP_STATUS_BAD_REQUEST || status == HTTP_STATUS_FORBIDDEN ||
           status == HTTP_STATUS_METHOD_NOT_ALLOWED || status == HTTP_STATUS_NOT_IMPLEMENTED;
}

static void on_tunnel(void *owner, int socket, enum tunnel_outcome outcome, int status)
{
    struct dial *dial = owner;
    dial->tunnel = NULL;
    dial->result.forwards = dial->wanted.is_plain_http && declines_tunnel(status);
    if (socket >= 0)
        finish(dial, socket);
    else if (dial->result.forwards)
        connect_to_proxy(dial);
    else
        give_up(dial, outcome == TUNNEL_SILENT ? CAUSE_TIMEOUT : CAUSE_UNREACHABLE,
                failure_of_tunnel(dial->gate->proxy, outcome, status));
}

static void on_race(struct race *race, int socket, enum cause cause)
{
    struct dial *dial = OWNER_OF(race, struct dial, race);
    if (!dial->proxied)
        dial->result.address = race->address;
    if (socket < 0)
        give_up(dial, cause,
                failure_of_connect(proxy_sought(dial), &dial->wanted,
                                   cause == CAUSE_TIMEOUT ? ETIMEDOUT : race->error));
    else if (dial->proxied && !dial->result.forwards)
        dial->tunnel = tunnel_begin(socket, dial->gate->proxy, dial->wanted.site, on_tunnel, dial);
    else
        finish(dial, socket);
}

static void connect_to(struct dial *dial, const struct addresses *addresses, uint16_t port)
{
    ev_timer_stop(EV_DEFAULT, &dial->timer);
    dial->race = (struct race){.done = on_race, .inside = dial->wanted.inside};
    race_begin(&dial->race, addresses, port);
}

static void set_timer(struct dial *dial, ev_tstamp seconds)
{
    dial->timer.repeat = seconds;
    ev_timer_again(EV_DEFAULT, &dial->timer);
}

/* The launcher chose the proxy, so no address rule applies to it. */
static void on_proxy_found(struct lookup *lookup, const struct addresses *found)
{
    struct dial *dial = OWNER_OF(lookup, struct dial, lookup);
    if (found->count == 0)
        give_up(dial, CAUSE_UNRESOLVED, failure_of_lookup(dial->gate->proxy, found->error));
    else
        connect_to(dial, found, dial->gate->proxy->server.port);
}

static void connect_to_proxy(struct dial *dial)
{
    const struct authority *server = &dial->gate->proxy->server;
    dial->proxied = true;
    dial->lookup.done = on_proxy_found;
    set_timer(dial, LOOKUP_SECONDS);
    if (server->is_address)
        connect_to(dial, &(struct addresses){.count = 1, .items = {server->address}}, server->port);
    else
        begin_lookup(dial, server->host, true);
}

static bool all_loopback(const struct addresses *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (address_classify(&addresses->items[i]) != ADDRESS_LOOPBACK)
            return false;
    return addresses->count > 0;
}

static void on_site_found(struct lookup *lookup, const struct addresses *found)
{
    struct dial *dial = OWNER_OF(lookup, struct dial, lookup);
    const struct dial_request *wanted = &dial->wanted;
    struct addresses allowed = {.count = 0};
    struct dial_result refusal = {.ruling.cause = CAUSE_UNRESOLVED,
                                  .address = wanted->site->address};
    for (size_t i = 0; i < found->count; i++) {
        const struct ruling ruling = site_screen(&dial->gate->bundle.policy, wanted->site,
                                                 &found->items[i], wanted->may_be_private);
        if (ruling.cause == CAUSE_NONE)
            allowed.items[allowed.count++] = found->items[i];
        else if (refusal.ruling.cause != CAUSE_PRIVATE)
            refusal = (struct dial_result){.ruling = ruling, .address = found->items[i]};
    }

    /* A proxy picks the address itself, so one refused address refuses the name. */
    const bool proxied = dial->gate->proxy != NULL && !all_loopback(&allowed);
    if (!proxied && found->count == 0) {
        give_up(dial, CAUSE_UNRESOLVED, failure_of_lookup(NULL, found->error));
    } else if (proxied ? allowed.count < found->count : allowed.count == 0) {
        dial->result = refusal;
        finish(dial, -1);
    } else if (proxied) {
        connect_to_proxy(dial);
    } else {
        connect_to(dial, &allowed, wanted->site->port);
    }
}

static void on_lookup_overdue(struct ev_loop *loop, ev_timer *watcher, int events UNUSED)
{
    struct dial *dial = OWNER_OF(watcher, struct dial, timer);
    lookup_cancel(&dial->lookup);
    if (dial->gate->proxy == NULL || dial->proxied) {
        give_up(dial, CAUSE_UNRESOLVED, failure_of_lookup(proxy_sought(dial), EAI_AGAIN));
        return;
    }
    resolver_rests_until = ev_now(loop) + RESOLVER_REST_SECONDS;
    connect_to_proxy(dial);
}

static void find_site(struct dial *dial)
{
    const char *name = dial->wanted.site->name;
    dial->lookup.done = on_site_found;
    set_timer(dial, dial->gate->proxy != NULL ? PROXIED_LOOKUP_SECONDS : LOOKUP_SECONDS);
    /* Labels that the workload chose are never tried under the host's search domains. */
    begin_lookup(dial, name, names_is_listed(&dial->gate->names, name));
}

static void on_start(struct ev_loop *loop, ev_timer *watcher, int events UNUSED)
{
    struct dial *dial = OWNER_OF(watcher, struct dial, timer);
    const struct site *site = dial->wanted.site;
    ev_set_cb(watcher, on_lookup_overdue);
    if (site_is_localhost(site)) {
        const struct addresses loopback = {
            .count = 2, .items = {address_from_ipv4(INADDR_LOOPBACK), {.bytes = {[15] = 1}}}};
        connect_to(dial, &loopback, site->port);
    } else if (site_has_name(site) && ev_now(loop) >= resolver_rests_until) {
        find_site(dial);
    } else if (dial->gate->proxy != NULL) {
        connect_to_proxy(dial);
    } else {
        connect_to(dial, &(struct addresses){.count = 1, .items = {site->address}}, site->port);
    }
}

struct dial *dial_begin(const struct gate *gate, struct dial_request wanted, dial_callback *done)
{
    struct dial *dial = allocate(sizeof(*dial));
    *dial = (struct dial){.gate = gate, .wanted = wanted, .done = done};
    dial->result.address = wanted.site->address;
    ev_init(&dial->timer, on_start);
    ev_feed_event(EV_DEFAULT, &dial->timer, EV_TIMER);
    return dial;
}
