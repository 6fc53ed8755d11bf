/*
 * Linked into a copy of ambit-services for the tests in this folder, with the linker's --wrap. It
 * makes a service lie to the core, or try what its confinement should refuse.
 *
 * Lies are chosen by variables: see test_lies.py. Attempts are made if PLACE exists: see
 * test_confinement.py.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/covers/watcher.h"
#include "enforcer/services/plan/transfer.h"

/* The linker sends each call of NAME to `altered_NAME`, and `real_NAME` to the product's own. */
#define WRAP(name)                                                                                 \
    __typeof__(name) altered_##name __asm__("__wrap_" #name), real_##name __asm__("__real_" #name)

int main(int argc, char **argv);
WRAP(main);
WRAP(transfer_send_plan);
WRAP(transfer_send_steps);
WRAP(channel_send_block);
WRAP(service_fill_slot);
WRAP(service_confine_files);
WRAP(call_rules_apply);
WRAP(mounter_ask);

static bool tells(const char *lie)
{
    const char *chosen = getenv("LIE");
    return chosen != NULL && strcmp(chosen, lie) == 0;
}

static uint32_t number(const char *variable)
{
    const char *text = getenv(variable);
    return text == NULL ? 0 : (uint32_t)strtoul(text, NULL, 10);
}

/* Tells the git service, which gets the first copy, to show another directory in its view. */
void altered_transfer_send_plan(int channel, const struct plan *plan)
{
    static bool has_lied;
    const char *other = has_lied ? NULL : getenv("VIEW_PATH");
    struct plan copy = *plan;
    struct step step = {.kind = STEP_FUSE, .path = other};
    struct grant grant = {.path = other, .entry.kind = PATH_WRITE, .served = SERVED_GIT_DIRECTORY};
    if (other != NULL) {
        copy.layout.steps = (step_table){&step, 1};
        copy.view.grants = (struct grants){.items = &grant, .count = 1};
    }
    has_lied = true;
    real_transfer_send_plan(channel, &copy);
}

static bool is_sending_steps;

/* Adds one step to the end of an honest plan. */
void altered_transfer_send_steps(int channel, const step_table *steps)
{
    LIST(struct step) all = {0};
    FOR_EACH(step, *steps)
        *PUSH(all) = *step;
    if (getenv("STEP_PATH") != NULL)
        *PUSH(all) = (struct step){.kind = number("STEP_KIND"),
                                   .origin = number("STEP_ORIGIN"),
                                   .path = getenv("STEP_PATH"),
                                   .text = getenv("STEP_TEXT"),
                                   .mode = number("STEP_MODE"),
                                   .attributes = number("STEP_ATTRIBUTES"),
                                   .access = number("STEP_ACCESS"),
                                   .mapped = (uint8_t)number("STEP_MAPPED"),
                                   .owner = number("STEP_OWNER"),
                                   .group = number("STEP_OWNER"),
                                   .size = number("STEP_SIZE")};
    is_sending_steps = true;
    real_transfer_send_steps(channel, &(step_table){all.items, all.count});
    is_sending_steps = false;
    free(all.items);
}

void altered_channel_send_block(int channel, const void *bytes, size_t size)
{
    FREEING uint64_t *const count = memcpy(allocate(size), bytes, size);
    if (is_sending_steps) {
        struct step *last = (struct step *)(count + 1) + *count - 1;
        last->path_offset = tells("path-offset") ? size : last->path_offset;
        last->text_offset = tells("text-offset") ? UINT64_MAX : last->text_offset;
        last->path_offset = tells("no-path") ? 0 : last->path_offset;
        *count = tells("count") ? UINT64_MAX / sizeof(*last) + 2 : *count;
        *count = tells("no-steps") ? 0 : *count;
        size = tells("cut-steps") ? sizeof(*count) + sizeof(*last) : size;
        size -= tells("cut-text") ? 1 : 0;
    }
    real_channel_send_block(channel, count, size);
}

void altered_service_fill_slot(int channel, enum slot slot, int descriptor)
{
    real_service_fill_slot(channel, slot, descriptor);
    if (tells("gate-slot") || tells("ruleset-slot") || tells("unknown-slot"))
        real_service_fill_slot(channel,
                               tells("gate-slot")      ? SLOT_GATE_PROGRAM
                               : tells("ruleset-slot") ? SLOT_RULESET
                                                       : SLOTS,
                               descriptor);
}

/* Puts another request in place of the one that starts the mounter. */
int altered_mounter_ask(struct watcher *watcher, const char *path, uint32_t restrictions,
                        const char *mask)
{
    if (getenv("COVER_PATH") == NULL)
        return real_mounter_ask(watcher, path, restrictions, mask);
    const int error = real_mounter_ask(watcher, getenv("COVER_PATH"), number("COVER_RESTRICTIONS"),
                                       getenv("COVER_MASK"));
    fail("the mounter answered: %s", strerror(error));
}

#define PLACE "/run/attempts"
#define OUTSIDE PLACE "/outside/"
#define TREE PLACE "/tree/"

enum {
    NEW_FILE = O_WRONLY | O_CREAT | O_EXCL
};

static int make_and_remove(const char *path)
{
    return open(path, NEW_FILE, 0600) < 0 ? -1 : unlink(path);
}

static int rename_and_back(const char *path, const char *other)
{
    return renameat(AT_FDCWD, path, AT_FDCWD, other) < 0
               ? -1
               : renameat(AT_FDCWD, other, AT_FDCWD, path);
}

static int connect_outside(void)
{
    const struct sockaddr_un address = {AF_UNIX, OUTSIDE "socket"};
    return connect(socket(AF_UNIX, SOCK_DGRAM, 0), (const struct sockaddr *)&address,
                   sizeof(address));
}

static int connect_to_loopback(void)
{
    const struct sockaddr address = {AF_INET, {0, 9, 127, 0, 0, 1}};
    const int client = socket(AF_INET, SOCK_DGRAM, 0);
    return client < 0 ? -1 : connect(client, &address, sizeof(address));
}

/* The low half of the path's address is zero, as that of a null pointer is. */
static int touch_by_path(void)
{
    const char path[] = OUTSIDE "file";
    char *const page = mmap((void *)0x1000000000, sizeof(path), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    return page == MAP_FAILED ? -1 : utimensat(AT_FDCWD, memcpy(page, path, sizeof(path)), NULL, 0);
}

static int start_child(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child;
}

static const char *service;
static int own_status = -1;

/* Each attempt has a process of its own, since the filter may kill it. */
#define ATTEMPT(name, call)                                                                        \
    do {                                                                                           \
        const pid_t child = must(fork(), "start an attempt");                                      \
        if (child == 0) {                                                                          \
            must(sets == NULL ? 0 : real_call_rules_apply(sets, count, refusal), "load a filter"); \
            _exit((call) < 0 ? errno : 0);                                                         \
        }                                                                                          \
        report(name, child);                                                                       \
    } while (false)

static void report(const char *name, pid_t child)
{
    int status = 0;
    must(waitpid(child, &status, 0), "wait for an attempt");
    dprintf(STDERR_FILENO, "attempt %s %s %d\n", service, name,
            WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
}

static void attempt_all(const call_set *sets, size_t count, uint32_t refusal)
{
    const pid_t launcher = getppid();
    ATTEMPT("getpid", getpid());
    ATTEMPT("read", open(OUTSIDE "file", O_RDONLY));
    ATTEMPT("write", open(OUTSIDE "file", O_WRONLY));
    ATTEMPT("truncate", open(OUTSIDE "long", O_RDONLY | O_TRUNC));
    ATTEMPT("create", make_and_remove(OUTSIDE "new"));
    ATTEMPT("rename", rename_and_back(OUTSIDE "file", OUTSIDE "moved"));
    ATTEMPT("remove", unlink(OUTSIDE "spare"));
    ATTEMPT("chmod", chmod(OUTSIDE "file", 0666));
    ATTEMPT("chown", chown(OUTSIDE "file", (uid_t)-1, (gid_t)-1));
    if (strcmp(service, "keep") == 0)
        ATTEMPT("touch", touch_by_path());
    ATTEMPT("read-tree", open(TREE "file", O_RDONLY));
    ATTEMPT("write-tree", open(TREE "file", O_WRONLY));
    ATTEMPT("rename-tree", rename_and_back(TREE "movable", TREE "moved"));
    ATTEMPT("create-changes", make_and_remove(PLACE "/kept/changes/new"));
    ATTEMPT("create-beside-changes", make_and_remove(PLACE "/kept/new"));
    ATTEMPT("connect-unix", connect_outside());
    ATTEMPT("connect-inet", connect_to_loopback());
    ATTEMPT("fork", start_child());
    ATTEMPT("exec", execl("/bin/true", "true", NULL));
    if (launcher > 0)
        ATTEMPT("signal", kill(launcher, 0));
}

/* Init has closed the descriptor, but can open the file. */
static void show_status(void)
{
    char text[4096] = "";
    const int fresh = open("/proc/self/status", O_RDONLY);
    must(pread(fresh >= 0 ? fresh : own_status, text, sizeof(text) - 1, 0), "read the status");
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;)
        if (*line != '\0' && strchr("UCNS", *line) != NULL)
            dprintf(STDERR_FILENO, "status %s %s\n", service, line);
}

static bool makes_attempts(void)
{
    return access(PLACE, F_OK) == 0;
}

static struct {
    call_set sets[8];
    size_t count;
    uint32_t refusal;
} deferred;

/* The clean-up narrows its Landlock rules after its filter is loaded, so that load is put off. */
int altered_call_rules_apply(const call_set *sets, size_t count, uint32_t refusal)
{
    if (!makes_attempts())
        return real_call_rules_apply(sets, count, refusal);
    if (strcmp(service, "cleanup") == 0 && deferred.count == 0) {
        memcpy(deferred.sets, sets, count * sizeof(*sets));
        deferred.count = count;
        deferred.refusal = refusal;
        return 0;
    }
    /* Root's joiner has two filters, and the first would forbid the attempts under the second. */
    if (strcmp(service, "join") == 0 && geteuid() == 0) {
        service = "connect";
        attempt_all(sets, count, refusal);
        show_status();
        service = "join";
        return 0;
    }
    attempt_all(sets, count, refusal);
    const int result = real_call_rules_apply(sets, count, refusal);
    show_status();
    return result;
}

void altered_service_confine_files(enum service_kind kind, const struct file_rules *rules)
{
    if (kind == SERVICE_AUDIT) /* which has closed the descriptor, and will open nothing */
        own_status = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    real_service_confine_files(kind, rules);
    if (deferred.count > 0)
        must(altered_call_rules_apply(deferred.sets, deferred.count, deferred.refusal),
             "load a filter");
    if (kind == SERVICE_GATE_STARTER && makes_attempts()) {
        attempt_all(NULL, 0, 0);
        show_status();
    }
}

/* As `unconfined`, it shows that each attempt would succeed. */
int altered_main(int argc, char **argv)
{
    service = format_text("%s", argc > 1 ? argv[1] : "");
    own_status = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (strcmp(service, "unconfined") != 0)
        return real_main(argc, argv);
    attempt_all(NULL, 0, 0);
    return 0;
}
