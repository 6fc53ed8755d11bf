/* This file is the owner's side of a sandbox: its launch, hand-out, questions and end. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk/c/common.h"
#include "sdk/c/join/client.h"
#include "sdk/c/join/owner.h"

enum {
    WAIT_FOR_PIDFD = 3, /* P_PIDFD, which older C libraries lack */
    LAST_WORDS_SIZE = 3072,
    LAST_WORDS_MS = 2000, /* how long a holder that is ending may take to say why */
    LONGEST_QUESTION = 64 << 20
};

static int check_sandbox(const struct ambit_sandbox *sandbox)
{
    if (sandbox == NULL)
        return set_error(EINVAL, "the sandbox is NULL");
    if (sandbox->owner != getpid())
        return set_error(EPERM, "the sandbox belongs to process %d, from which this one was forked",
                         sandbox->owner);
    return 0;
}

static int check_held(const struct ambit_sandbox *sandbox)
{
    if (check_sandbox(sandbox) < 0)
        return -1;
    return sandbox->holder != 0 ? 0 : set_error(EINVAL, "another process holds this sandbox");
}

static int check_ready(const struct ambit_sandbox *sandbox)
{
    if (check_sandbox(sandbox) < 0)
        return -1;
    return sandbox->is_launching ? set_error(EINVAL, "the sandbox is not ready yet") : 0;
}

int check_usable(const struct ambit_sandbox *sandbox)
{
    if (check_ready(sandbox) < 0)
        return -1;
    return sandbox->is_warm ? set_error(EINVAL, "hand the sandbox out first") : 0;
}

size_t ambit_messages(const struct ambit_sandbox *sandbox, char *text, size_t size)
{
    struct stat status;
    if (text == NULL || size == 0)
        return 0;
    ssize_t length = 0;
    if (sandbox != NULL && fstat(sandbox->messages, &status) == 0)
        length = pread(sandbox->messages, text, size - 1,
                       (size_t)status.st_size < size ? 0 : status.st_size - (off_t)(size - 1));
    length = MAX(length, 0);
    text[length] = '\0';
    return (size_t)length;
}

int set_ended_error(const struct ambit_sandbox *sandbox)
{
    char words[LAST_WORDS_SIZE];
    if (sandbox->holder_pidfd >= 0)
        (void)poll_until(&(struct pollfd){sandbox->holder_pidfd, POLLIN, 0}, 1,
                         deadline_after(LAST_WORDS_MS));
    const size_t length = ambit_messages(sandbox, words, sizeof(words));
    if (length == 0)
        return set_error(ESRCH, "the sandbox has ended");
    return set_error(ESRCH, "%.*s", (int)length - (words[length - 1] == '\n'), words);
}

static const char *search_path_in(const char *const *variables)
{
    static const char name[] = "PATH=";
    for (; variables != NULL && *variables != NULL; variables++)
        if (strncmp(*variables, name, strlen(name)) == 0)
            return *variables + strlen(name);
    return "";
}

/* `variables` is NULL for this process's own. */
static struct ambit_sandbox *new_sandbox(const char *const *variables)
{
    struct ambit_sandbox *sandbox = malloc(sizeof(*sandbox));
    char *search =
        strdup(search_path_in(variables != NULL ? variables : (const char *const *)environ));
    if (sandbox == NULL || search == NULL) {
        free(sandbox);
        free(search);
        set_error(ENOMEM, "out of memory");
        return NULL;
    }
    *sandbox = (struct ambit_sandbox){.owner = getpid(),
                                      .search = search,
                                      .holder_pidfd = -1,
                                      .node = -1,
                                      .channel = -1,
                                      .planner = -1,
                                      .messages = -1,
                                      .handing_out = PTHREAD_MUTEX_INITIALIZER};
    return sandbox;
}

/* A holder looks at its channel only once its set-up is over, and that may have stalled. */
static int stop(const struct ambit_sandbox *sandbox)
{
    if (sandbox->is_launching)
        (void)syscall(SYS_pidfd_send_signal, sandbox->holder_pidfd, SIGTERM, NULL, 0);
    return shutdown(sandbox->channel, SHUT_RDWR);
}

/* Stops the holder and reaps it, if this is its owner. It keeps errno, and returns NULL. */
static struct ambit_sandbox *release(struct ambit_sandbox *sandbox)
{
    const int error = errno;
    siginfo_t ended;
    if (sandbox->holder_pidfd >= 0 && sandbox->owner == getpid()) {
        (void)stop(sandbox);
        while (waitid((idtype_t)WAIT_FOR_PIDFD, (id_t)sandbox->holder_pidfd, &ended, WEXITED) < 0 &&
               errno == EINTR)
            continue;
    }
    close_descriptor(&sandbox->holder_pidfd);
    close_descriptor(&sandbox->node);
    close_descriptor(&sandbox->channel);
    close_descriptor(&sandbox->planner);
    close_descriptor(&sandbox->messages);
    free(sandbox->path);
    free(sandbox->search);
    free(sandbox);
    errno = error;
    return NULL;
}

/*
 * Waits for a message of this kind. A process that the caller has forked may hold a copy of the far
 * end, so the holder itself is watched too. Fails with EAGAIN or ESRCH, but sets no text.
 */
static int await_message(const struct ambit_sandbox *sandbox, int channel,
                         enum join_message_kind kind, int64_t deadline, struct join_buffer *buffer,
                         struct join_message *message)
{
    for (;;) {
        struct pollfd sources[] = {{channel, POLLIN, 0}, {sandbox->holder_pidfd, POLLIN, 0}};
        const int ready = poll_until(sources, 2, deadline);
        if (ready <= 0) {
            errno = ready == 0 ? EAGAIN : errno;
            return -1;
        }
        (void)join_message_read(channel, false, buffer, message);
        if (message->kind == kind)
            return 0;
        close_descriptor(&message->descriptor);
        errno = ESRCH;
        if (message->kind != JOIN_NOTHING || sources[1].revents != 0)
            return -1;
    }
}

int ambit_ready(struct ambit_sandbox *sandbox, int timeout_ms)
{
    struct join_buffer buffer;
    struct join_message ready;
    if (check_sandbox(sandbox) < 0)
        return -1;
    if (!sandbox->is_launching)
        return 0;
    if (await_message(sandbox, sandbox->channel, OWNER_READY, deadline_after(timeout_ms), &buffer,
                      &ready) < 0)
        return errno == ESRCH ? set_ended_error(sandbox)
                              : set_error(errno, "the sandbox is not ready yet: %m");
    if (strcmp(ready.line, AMBIT_VERSION) != 0)
        return set_error(EPROTO, "libambit " AMBIT_VERSION " cannot use ambit-run %s", ready.line);
    if (!sandbox->is_warm)
        close_descriptor(&sandbox->planner);
    sandbox->is_launching = false;
    return 0;
}

static int check_launch(const struct ambit_launch *launch)
{
    if (launch == NULL || launch->file == NULL || *launch->file == '\0')
        return set_error(EINVAL, "name a policy or a bundle");
    if (launch->flags & ~(unsigned)(AMBIT_WARM | AMBIT_ASK | AMBIT_OWN_USER))
        return set_error(EINVAL, "libambit " AMBIT_VERSION " does not know the flags %#x",
                         launch->flags);
    return 0;
}

struct ambit_sandbox *ambit_hold(const struct ambit_launch *launch, int timeout_ms)
{
    struct ambit_sandbox *sandbox =
        check_launch(launch) < 0 ? NULL : new_sandbox(launch->variables);
    if (sandbox == NULL)
        return NULL;
    sandbox->flags = launch->flags;
    sandbox->is_warm = (launch->flags & AMBIT_WARM) != 0;
    sandbox->is_launching = true;
    if (launch_holder(sandbox, launch) < 0)
        return release(sandbox);
    if (timeout_ms == 0 || ambit_ready(sandbox, timeout_ms) == 0)
        return sandbox;
    if (errno == EAGAIN)
        set_error(ETIMEDOUT, "the sandbox did not become ready: %m");
    return release(sandbox);
}

struct ambit_sandbox *ambit_attach(const char *socket)
{
    if (socket == NULL || *socket == '\0') {
        set_error(EINVAL, "name the socket of a held sandbox");
        return NULL;
    }
    struct ambit_sandbox *sandbox = new_sandbox(NULL);
    if (sandbox == NULL)
        return NULL;
    sandbox->path = realpath(socket, NULL);
    if (sandbox->path != NULL)
        return sandbox;
    set_error(errno, "no sandbox is held at %s: %m", socket);
    return release(sandbox);
}

/* Where the policy has no wildcard, the planner has answered at the launch, and gone. */
static int check_matches(struct ambit_sandbox *sandbox)
{
    struct join_buffer buffer;
    struct join_message answer = {.kind = OWNER_REMATCH, .descriptor = -1};
    (void)join_message_write(sandbox->planner, &answer);
    if (await_message(sandbox, sandbox->planner, OWNER_REMATCH, NEVER, &buffer, &answer) < 0)
        return set_ended_error(sandbox);
    if (answer.extra == 1)
        close_descriptor(&sandbox->planner);
    if (answer.value == 1)
        return 0;
    shutdown(sandbox->channel, SHUT_WR);
    return set_error(ESTALE, "the policy's wildcards match other files than at the launch");
}

/* Stores a file that holds the labels, or -1 if there are none. */
static int write_labels(const char *const *labels, int *file)
{
    char bytes[OWNER_LABELS_SIZE];
    size_t size = 0;
    for (const char *const *label = labels; label != NULL && *label != NULL; label++) {
        if (strlen(*label) >= sizeof(bytes) - size)
            return set_error(EINVAL, "the labels are too long");
        size = (size_t)(stpcpy(bytes + size, *label) + 1 - bytes);
    }
    *file = size == 0 ? -1 : memfd_create("ambit-labels", MFD_CLOEXEC);
    if (size == 0 || (*file >= 0 && write(*file, bytes, size) == (ssize_t)size))
        return 0;
    close_descriptor(file);
    return set_error(errno, "cannot write the labels down: %m");
}

static int hand_out(struct ambit_sandbox *sandbox, const char *const *labels)
{
    struct join_buffer buffer;
    struct join_message message = {.kind = OWNER_HAND_OUT};
    if (!sandbox->is_warm)
        return set_error(EALREADY, "the sandbox is not warm: each is handed out once");
    if (sandbox->planner >= 0 && check_matches(sandbox) < 0)
        return -1;
    if (write_labels(labels, &message.descriptor) < 0)
        return -1;
    const int sent = join_message_write(sandbox->channel, &message);
    close_descriptor(&message.descriptor);
    if (sent < 0 && errno != EPIPE && errno != ECONNRESET)
        return set_error(errno, "cannot hand the sandbox out: %m");
    if (sent < 0 ||
        await_message(sandbox, sandbox->channel, OWNER_HAND_OUT, NEVER, &buffer, &message) < 0)
        return set_ended_error(sandbox);
    if (*message.line != '\0')
        return set_error(EINVAL, "%s", message.line);
    close_descriptor(&sandbox->planner);
    sandbox->is_warm = false;
    return 0;
}

int ambit_hand_out(struct ambit_sandbox *sandbox, const char *const *labels)
{
    if (check_held(sandbox) < 0 || check_ready(sandbox) < 0)
        return -1;
    pthread_mutex_lock(&sandbox->handing_out);
    const int result = hand_out(sandbox, labels);
    pthread_mutex_unlock(&sandbox->handing_out);
    return result;
}

/* The holder is reaped only when the sandbox is released, so any thread can ask at any time. */
int ambit_wait(struct ambit_sandbox *sandbox, int timeout_ms)
{
    if (check_held(sandbox) < 0)
        return -1;
    const int ready = poll_until(&(struct pollfd){sandbox->holder_pidfd, POLLIN, 0}, 1,
                                 deadline_after(timeout_ms));
    if (ready <= 0)
        return ready == 0 ? set_error(EAGAIN, "the sandbox still runs")
                          : set_error(errno, "cannot wait for the sandbox: %m");
    siginfo_t ended = {0};
    if (waitid((idtype_t)WAIT_FOR_PIDFD, (id_t)sandbox->holder_pidfd, &ended, WEXITED | WNOWAIT) <
        0)
        return set_error(errno, "the sandbox has ended, but this program has reaped its holder");
    return ended.si_status + (ended.si_code == CLD_EXITED ? 0 : 128);
}

int ambit_stop(struct ambit_sandbox *sandbox)
{
    return check_held(sandbox) < 0 ? -1 : stop(sandbox);
}

pid_t ambit_holder(const struct ambit_sandbox *sandbox)
{
    return check_held(sandbox) < 0 ? -1 : sandbox->holder;
}

int ambit_close(struct ambit_sandbox *sandbox)
{
    if (sandbox == NULL)
        return 0;
    int status = 0;
    if (sandbox->holder != 0 && sandbox->owner == getpid())
        status = ambit_stop(sandbox) < 0 ? -1 : ambit_wait(sandbox, -1);
    release(sandbox);
    return status;
}

static int check_asks(const struct ambit_sandbox *sandbox)
{
    if (check_held(sandbox) < 0)
        return -1;
    return sandbox->flags & AMBIT_ASK ? 0
                                      : set_error(EINVAL, "the sandbox was held without AMBIT_ASK");
}

/* Returns the file's text, for `free`; or NULL with errno set. */
static char *read_question(int file)
{
    struct stat status;
    errno = EMFILE; /* the kernel drops a descriptor that finds no room */
    if (file < 0 || fstat(file, &status) < 0)
        return NULL;
    errno = EFBIG;
    char *text = status.st_size > LONGEST_QUESTION ? NULL : calloc(1, (size_t)status.st_size + 1);
    if (text != NULL && pread(file, text, (size_t)status.st_size, 0) == status.st_size)
        return text;
    free(text);
    return NULL;
}

char *ambit_question(struct ambit_sandbox *sandbox, uint64_t *id, int timeout_ms)
{
    if (check_asks(sandbox) < 0 || check_usable(sandbox) < 0)
        return NULL;
    if (id == NULL) {
        set_error(EINVAL, "the id is NULL");
        return NULL;
    }
    struct join_buffer buffer;
    struct join_message question;
    if (await_message(sandbox, sandbox->channel, OWNER_QUESTION, deadline_after(timeout_ms),
                      &buffer, &question) < 0) {
        set_error(errno, errno == ESRCH ? "the sandbox has ended" : "no question came: %m");
        return NULL;
    }
    *id = strtoull(question.line, NULL, 10);
    char *text = read_question(question.descriptor);
    close_descriptor(&question.descriptor);
    if (text == NULL)
        set_error(errno, "cannot read a question: %m");
    return text;
}

int ambit_question_descriptor(const struct ambit_sandbox *sandbox)
{
    return check_asks(sandbox) < 0 ? -1 : sandbox->channel;
}

int ambit_answer(struct ambit_sandbox *sandbox, uint64_t id, enum ambit_answer answer)
{
    if (check_asks(sandbox) < 0)
        return -1;
    if ((unsigned)answer > AMBIT_FOR_RUN)
        return set_error(EINVAL, "%d is not an answer", (int)answer);
    char number[24];
    (void)snprintf(number, sizeof(number), "%" PRIu64, id);
    const struct join_message message = {OWNER_ANSWER, (int32_t)answer, 0, -1, number, NULL};
    if (join_message_write(sandbox->channel, &message) == 0 || errno == EPIPE ||
        errno == ECONNRESET)
        return 0;
    return set_error(errno, "cannot answer the question: %m");
}
