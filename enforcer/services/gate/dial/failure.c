#include "enforcer/services/gate/dial/failure.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

char *failure_of_lookup(const struct proxy *proxy, int error)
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

char *failure_of_connect(const struct proxy *proxy, const struct dial_order *order, int error)
{
    if (order->inside)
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
                           site_is_localhost(order->site) ? " on the host's loopback" : "");
    return format_text("it is allowed, but the host cannot reach it: %s; check the host's routes "
                       "and firewall, or pass --proxy if it needs one",
                       strerror(error));
}

char *failure_of_tunnel(const struct proxy *proxy, enum tunnel_outcome outcome, int status)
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
