#include "enforcer/helper/monitor/reasons.h"

static const char *const reasons[CAUSE_KINDS] = {
    [CAUSE_UNREADABLE] = "guards apply, and its arguments cannot be read",
    [CAUSE_WRONG_NAME] = "the client asked the server for another name",
    [CAUSE_MALFORMED] = "the client did not speak the rule's protocol; `tcp` carries any",
    [CAUSE_PRIVATE] = "it resolves to a private address; add `private` to the rule",
    [CAUSE_LINK_LOCAL] = "it resolves to an address that no name may reach",
    [CAUSE_EXHAUSTED] = "the gate has no room for it",
    [CAUSE_UNRESOLVED] = "it is allowed, but the host cannot resolve it",
    [CAUSE_UNREACHABLE] = "it is allowed, but nothing there accepts connections",
    [CAUSE_TIMEOUT] = "the peer stayed silent",
    [CAUSE_ARGUMENTS] = "the sandbox refuses it with these arguments",
    [CAUSE_UNTRUSTED] = "the client does not trust the run's authority; point it at "
                        "/dev/ambit/ca-bundle.pem, or give Java "
                        "-Djavax.net.ssl.trustStore=/dev/ambit/cacerts",
    [CAUSE_UNVERIFIED] = "the server showed no certificate for that name that the host trusts",
    [CAUSE_ECH] = "the client may be hiding the server's real name with Encrypted Client Hello; "
                  "turn that off in the client, or add `ech` to the rule",
    [CAUSE_FOREIGN_ABI] =
        "the program is built for another architecture, such as 32-bit x86, whose system calls no "
        "rule can allow, so it was killed; use a native build of it",
    [CAUSE_SETID] = "it would leave a setuid or setgid file of another user's on the host; drop "
                    "those bits, or launch as the directory's owner",
};

char *reason_for(const struct report *report)
{
    const char *reason = reasons[report->event.cause];
    return reason == NULL ? NULL : format_text("%s", reason);
}
