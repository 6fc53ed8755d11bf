#include "enforcer/services/monitor/reasons.h"

static const char *const reasons[CAUSE_KINDS] = {
    [CAUSE_UNREADABLE] = "guards apply, and its arguments cannot be read",
    [CAUSE_MALFORMED] = "the client did not speak the rule's protocol; `tcp` carries any",
    [CAUSE_PRIVATE] = "it resolves to a private address; add `private` to the rule",
    [CAUSE_LINK_LOCAL] = "it resolves to an address that no name may reach, such as a link-local "
                         "one; correct the name's address on the host",
    [CAUSE_ARGUMENTS] = "the sandbox refuses it with these arguments",
    [CAUSE_UNTRUSTED] = "the client does not trust the run's authority; point it at "
                        "/dev/ambit/ca-bundle.pem, or give Java "
                        "-Djavax.net.ssl.trustStore=/dev/ambit/cacerts",
    [CAUSE_ECH] = "the client may be hiding the server's real name with Encrypted Client Hello; "
                  "turn that off in the client, or add `ech` to the rule",
    [CAUSE_FOREIGN_ABI] =
        "the program is built for another architecture, such as 32-bit x86, whose system calls no "
        "rule can allow, so it was killed; use a native build of it",
    [CAUSE_SETID] = "it would leave a setuid or setgid file of another user's on the host; drop "
                    "those bits, or launch as the directory's owner",
};

static char *wrong_name(const char *claimed)
{
    if (*claimed == '\0')
        return format_text("the client named no server; have it send the name, or grant the host "
                           "with `connect ... tcp`, which checks none");
    return format_text("the client asked the server for another name, %s; have it connect to that "
                       "name, or grant the host with `connect ... tcp`, which checks none",
                       claimed);
}

char *reason_for(const struct report *report)
{
    const struct event *event = &report->event;
    const char *detail = report_detail(report);
    const bool is_plain_http = event->cause == CAUSE_MALFORMED && event->protocol == PROTOCOL_HTTP;
    if (*detail != '\0')
        return format_text("%s%s", detail, is_plain_http ? "; `tcp` carries any protocol" : "");
    if (event->cause == CAUSE_WRONG_NAME)
        return wrong_name(report_next(report, report->text));
    const char *reason = reasons[report->event.cause];
    return reason == NULL ? NULL : format_text("%s", reason);
}
