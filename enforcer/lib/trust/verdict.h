/* The answer to whether a bundle may run, which the services and `ambit verify` both report. */
#pragma once

enum trust_answer {
    TRUST_GRANTED,
    TRUST_REFUSED,
    TRUST_UNDECIDED, /* a file or a program that the answer needs is unusable; a launch stops too */
};

struct trust_verdict {
    enum trust_answer answer;
    char *text; /* for `free`: the cause and the remedy; or, for a good signature, who signed */
};
