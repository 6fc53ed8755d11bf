/*
 * This header defines the events that init and the gate send to the monitor, which alone writes
 * reports. None of the three has privilege.
 *
 * One event is one SOCK_SEQPACKET message: this header, then strings that each end in NUL. The
 * strings may come from the workload and may hold any other byte. In a held sandbox, a message of
 * one byte brings a joiner's connection, and is its `enum join_telling`. An event with
 * CAUSE_ASKED is a question, and brings descriptors: see question.h.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

enum {
    EVENT_TEXT_MAX = 16 << 10
};

enum event_kind {
    EVENT_RUN,     /* strings: the file, how a rule would spell it or "", then the arguments */
    EVENT_LOOKUP,  /* strings: the name, or "" if it could not be read; perhaps "" and a detail */
    EVENT_CONNECT, /* strings: the name or ""; perhaps a claimed name or "", and a detail */
    EVENT_CLOSE,   /* an allowed connection ended; strings: the name or "" */
    EVENT_INBOUND, /* a connection to a `listen` port */
    EVENT_REQUEST, /* strings: the name, the method, the path, perhaps what is wrong with it */
    EVENT_LIMIT,   /* the limit or budget of `origin` was hit; strings: perhaps what was done */
    EVENT_LOST,    /* `count` events could not be sent */
    EVENT_READ,  /* strings: the path; a path whose grant would allow it, spelt and plain, or "" */
    EVENT_WRITE, /* the same */
    EVENT_SYSCALL, /* strings: the name or ""; `port` is its number, `protocol` the errno */
    /* These never have a cause. */
    EVENT_USAGE,    /* strings: for each kind of limit, the use that init last measured, or "" */
    EVENT_RESPONSE, /* strings: as for its request; `protocol` is the server's HTTP status */
    EVENT_JOINED,   /* the joined command `pid` has ended; `protocol` is its status */
    EVENT_KINDS
};

/* Why something was refused. */
enum cause {
    CAUSE_NONE,        /* it was allowed */
    CAUSE_NO_RULE,     /* nothing allows it */
    CAUSE_DENIED,      /* the `deny`, `hide` or `protect` of `origin` */
    CAUSE_GUARD,       /* the guard of `origin` */
    CAUSE_UNREADABLE,  /* guards apply, and the caller's arguments could not be read */
    CAUSE_INTERPRETER, /* a script's interpreter, which is the event's file, has no grant */
    CAUSE_WRONG_NAME,  /* the TLS server name or HTTP host is not the name looked up */
    CAUSE_MALFORMED,   /* not the protocol that the rule states */
    CAUSE_PRIVATE,     /* the name resolves to a private address */
    CAUSE_LINK_LOCAL,  /* the name resolves to an address that no name may reach */
    CAUSE_BUDGET,      /* the budget of `origin` is spent */
    CAUSE_EXHAUSTED,   /* the wildcard has no stand-in address left, or the gate is full */
    CAUSE_UNRESOLVED,  /* allowed, but the host cannot resolve the name */
    CAUSE_UNREACHABLE, /* allowed, but no address, or the proxy, accepted */
    CAUSE_TIMEOUT,     /* the peer stayed silent */
    CAUSE_UNSEEN,      /* left to the kernel: the caller could not be read, and no guard applies */
    CAUSE_ARGUMENTS,   /* the system call is allowed, but not with these arguments */
    CAUSE_AMBIGUOUS,   /* servers could read the request in different ways */
    CAUSE_UNTRUSTED,   /* the client refused the certificate of an inspected host */
    CAUSE_UNVERIFIED,  /* the real server did not prove its name */
    CAUSE_ECH,         /* the TLS hello may hide the server's real name */
    CAUSE_FOREIGN_ABI, /* a system call of another architecture, which kills the process */
    CAUSE_SETID,       /* it would leave a setuid or setgid file on the host */
    CAUSE_RECORD_TYPE, /* a DNS query for something other than an address */
    CAUSE_GIT,         /* the host's git could be harmed by it; the fourth string says how */
    CAUSE_ASKED,       /* nothing is decided yet: it waits for an answer */
    CAUSE_DECLINED,    /* the `ask` rule of `origin` had it asked about, and the answer was no */
    CAUSE_UNANSWERED,  /* the same, and no answer came */
    CAUSE_KINDS
};

struct event {
    uint32_t kind;
    uint32_t cause;
    origin_id origin; /* the rule that decided */
    int32_t pid;      /* inside the sandbox; 0 where unknown */
    struct address address;
    uint32_t port;
    uint32_t protocol; /* enum protocol */
    uint64_t sent;     /* bytes from the workload */
    uint64_t received;
    uint64_t count;  /* with strings, how many of their bytes did not fit */
    uint64_t unsent; /* bytes from the workload that were dropped, perhaps without its knowing */
    uint64_t from_guest; /* 1 if it rests on the word of the sandbox's own kernel */
};
