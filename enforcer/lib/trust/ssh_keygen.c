/*
 * This file runs `ssh-keygen`, with no variables, so that neither TZ nor a library's setting can
 * change its answer. It gets copies in memory of what the caller has read, and never a path that
 * someone could meanwhile point elsewhere. Only its exit status grants anything.
 */
#include "enforcer/lib/trust/ssh_keygen.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/trust/signers.h"

#define SIGNATURE_PATH "/proc/self/fd/3"
#define SIGNERS_PATH "/proc/self/fd/4"

/* Its descriptors, by number. */
enum file {
    FILE_BUNDLE,
    FILE_OUTPUT,
    FILE_ERRORS,
    FILE_SIGNATURE,
    FILE_SIGNERS,
    FILES
};

enum {
    STATUS_NOT_STARTED = 127, /* which the dynamic loader gives too */
    PRINTED_MAX_SIZE = 64 << 20,
    MOST_COMPLAINTS = 3
};

struct reply {
    int status; /* as from `waitpid` */
    char *output;
    char *errors;
};

static void free_reply(const struct reply *reply)
{
    free(reply->output);
    free(reply->errors);
}

static int file_holding(struct cursor content)
{
    CLOSING const int file = must(memfd_create("ambit", MFD_CLOEXEC), "make a file for ssh-keygen");
    must(write_all(file, content.next, content.left), "write a file for ssh-keygen");
    must(lseek(file, 0, SEEK_SET), "rewind a file for ssh-keygen");
    return must(fcntl(file, F_DUPFD_CLOEXEC, FILES), "pass a file to ssh-keygen");
}

static char *read_back(int file)
{
    size_t size = 0;
    char *text = lseek(file, 0, SEEK_SET) < 0 ? NULL : read_all(file, PRINTED_MAX_SIZE, &size);
    if (text == NULL)
        fail("cannot read what ssh-keygen printed: %m");
    return text;
}

static _Noreturn void become_ssh_keygen(const char *const *words, const int files[FILES])
{
    int placed = 0;
    while (placed < FILES && dup2(files[placed], placed) >= 0)
        placed++;
    if (placed == FILES)
        execve(SSH_KEYGEN, (char *const *)words, (char *[]){NULL});
    (void)dprintf(STDERR_FILENO, "%m");
    _exit(STATUS_NOT_STARTED);
}

static struct reply run(const char *const *words, const struct cursor contents[FILES])
{
    int files[FILES];
    for (size_t i = 0; i < FILES; i++)
        files[i] = file_holding(contents[i]);
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child leaves a status */
    const pid_t child = must(fork(), "start ssh-keygen");
    if (child == 0)
        become_ssh_keygen(words, files);
    struct reply reply = {0};
    must(waitpid(child, &reply.status, 0), "wait for ssh-keygen");
    reply.output = read_back(files[FILE_OUTPUT]);
    reply.errors = read_back(files[FILE_ERRORS]);
    for (size_t i = 0; i < FILES; i++)
        close(files[i]);
    return reply;
}

/* Its first few messages on one line, where `line 2` stands for that of the signers file. */
static char *summarize(char *errors)
{
    static const char place[] = SIGNERS_PATH ":";
    char *all = format_text("%s", "");
    size_t count = 0;
    for (const char *line; count < MOST_COMPLAINTS && (line = strsep(&errors, "\r\n")) != NULL;) {
        const bool placed = strncmp(line, place, strlen(place)) == 0;
        if (*line == '\0')
            continue;
        FREEING char *const earlier = all;
        all = format_text("%s%s%s%s", earlier, count++ == 0 ? "" : "; ", placed ? "line " : "",
                          placed ? line + strlen(place) : line);
    }
    return all;
}

static struct trust_verdict refusal(const struct reply *reply, const char *cause)
{
    FREEING char *const said = summarize(reply->errors);
    if (WIFSIGNALED(reply->status))
        return (struct trust_verdict){
            TRUST_UNDECIDED,
            format_text(SSH_KEYGEN " was killed by signal %d", WTERMSIG(reply->status))};
    if (WEXITSTATUS(reply->status) == STATUS_NOT_STARTED)
        return (struct trust_verdict){
            TRUST_UNDECIDED,
            format_text("this kind of key needs " SSH_KEYGEN ", which cannot be run: %s; install "
                        "OpenSSH's client, or sign with a plain Ed25519 key",
                        said)};
    return (struct trust_verdict){TRUST_REFUSED,
                                  format_text("%s; ssh-keygen says: %s", cause, said)};
}

static struct trust_verdict verify_as(const char *name, const struct cursor contents[FILES])
{
    const char *const words[] = {SSH_KEYGEN,          "-Y", "verify",       "-n",
                                 SIGNATURE_NAMESPACE, "-s", SIGNATURE_PATH, "-f",
                                 SIGNERS_PATH,        "-I", name,           NULL};
    __attribute__((cleanup(free_reply))) const struct reply reply = run(words, contents);
    return reply.status == 0
               ? (struct trust_verdict){TRUST_GRANTED, format_text("%s", name)}
               : refusal(&reply, "the key is listed, but the signature is not accepted");
}

/* It verifies only for a given name, so it is first asked which names the key has in `listed`. */
static struct trust_verdict verify_listed(struct cursor listed, const struct cursor contents[FILES])
{
    const char *const words[] = {SSH_KEYGEN,     "-Y", "find-principals", "-s",
                                 SIGNATURE_PATH, "-f", SIGNERS_PATH,      NULL};
    const struct cursor question[FILES] = {
        [FILE_SIGNATURE] = contents[FILE_SIGNATURE], [FILE_SIGNERS] = listed};
    __attribute__((cleanup(free_reply))) const struct reply found = run(words, question);
    const bool is_unlisted = strstr(found.errors, "No principal matched") != NULL;
    struct trust_verdict verdict =
        refusal(&found, is_unlisted ? "no line trusts the key that signed"
                                    : "the key that signed cannot be looked up");
    char *rest = found.status == 0 ? found.output : NULL;
    for (const char *name; verdict.answer != TRUST_GRANTED && (name = strsep(&rest, "\n")) != NULL;)
        if (*name != '\0') {
            free(verdict.text);
            verdict = verify_as(name, contents);
        }
    return verdict;
}

/* Some releases of OpenSSH refuse the line ends that a checkout on Windows gives a signature. */
static size_t copy_without_returns(struct cursor text, uint8_t *copy)
{
    size_t size = 0;
    for (size_t i = 0; i < text.left; i++)
        if (text.next[i] != '\r')
            copy[size++] = text.next[i];
    return size;
}

struct trust_verdict ssh_keygen_verify(const struct signed_bundle *files)
{
    FREEING uint8_t *const signature = allocate(files->signature.left + 1);
    struct cursor signers = files->signers;
    (void)cursor_skip(&signers, BYTE_ORDER_MARK);
    const struct cursor contents[FILES] = {
        [FILE_BUNDLE] = files->bundle,
        [FILE_SIGNATURE] = {signature, copy_without_returns(files->signature, signature), false},
        [FILE_SIGNERS] = signers};
    const struct trust_verdict first = verify_listed(signers, contents);

    /* It names only the first line that has the key, even if that line is for git alone. */
    FREEING uint8_t *const usable = allocate(signers.left + 1);
    const struct cursor rest = {usable, signers_copy_usable(signers, usable), false};
    if (first.answer != TRUST_REFUSED || rest.left == signers.left)
        return first;
    const struct trust_verdict second = verify_listed(rest, contents);
    free(second.answer == TRUST_GRANTED ? first.text : second.text);
    return second.answer == TRUST_GRANTED ? second : first;
}
