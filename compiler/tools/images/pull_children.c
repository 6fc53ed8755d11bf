/* This file drops a child's privilege, collects its last message, and handles interruptions. */
#include "compiler/tools/images/pull_children.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

enum {
    PAUSE_MS = 100,
    LAST_LINE_SIZE = 1800
};

static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t interrupted_by;
static void (*clean_up_hook)(void);
static LIST(pid_t) running;

/*
 * Each step is read back. A change of user clears the signal for the parent's death, so it is last.
 */
static void drop_privilege(pid_t parent)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (geteuid() == 0 && (setgroups(0, NULL) < 0 || setresgid(CHILD_ID, CHILD_ID, CHILD_ID) < 0 ||
                           setresuid(CHILD_ID, CHILD_ID, CHILD_ID) < 0))
        fail("cannot become the user nobody, who reads images for root: %m");
    must(syscall(SYS_capset, &header, none), "drop capabilities");
    if (setuid(0) == 0 || getuid() == 0 || geteuid() == 0)
        fail("cannot give up the rights of root");
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    must(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "tie a child to this process");
    if (getppid() != parent)
        fail("the pull has ended");
}

struct child child_start(int output, const int *kept, size_t count)
{
    const pid_t parent = getpid();
    const int messages = must(memfd_create("messages", MFD_CLOEXEC), "make a file in memory");
    const pid_t pid = must(fork(), "start a process");
    if (pid > 0) {
        *PUSH(running) = pid;
        return (struct child){pid, messages};
    }
    fail_through(NULL);
    for (size_t i = 0; i < COUNT_OF(interruptions); i++)
        (void)signal(interruptions[i], SIG_DFL);
    const int nothing = must(open("/dev/null", O_RDWR), "open /dev/null");
    must(dup2(messages, STDERR_FILENO), "redirect a child's messages");
    must(dup2(nothing, STDIN_FILENO), "redirect a child's input");
    must(dup2(output >= 0 ? output : nothing, STDOUT_FILENO), "redirect a child's output");
    keep_descriptors(kept, count);
    must(setsid(), "leave the terminal");
    drop_privilege(parent);
    return (struct child){0, -1};
}

static const char *last_line(struct arena *arena, int file)
{
    char *text = arena_alloc(arena, LAST_LINE_SIZE + 1, 1);
    const off_t start = MAX(lseek(file, 0, SEEK_END) - LAST_LINE_SIZE, 0);
    ssize_t size = pread(file, text, LAST_LINE_SIZE, start);
    while (size > 0 && text[size - 1] == '\n')
        text[--size] = '\0';
    const char *end_of_earlier = strrchr(text, '\n');
    return end_of_earlier != NULL ? end_of_earlier + 1 : text;
}

const char *child_finish(struct arena *arena, const struct child *child)
{
    int status = 0;
    CLOSING const int messages = child->messages;
    must(waitpid(child->pid, &status, 0), "wait for a child");
    for (size_t i = 0; i < running.count; i++)
        if (running.items[i] == child->pid)
            running.items[i] = running.items[--running.count];
    if (WIFSIGNALED(status))
        return arena_format(arena, "a child process was ended by a signal: %s",
                            strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == 0)
        return NULL;
    const char *line = last_line(arena, messages);
    return *line != '\0'
               ? line
               : arena_format(arena, "a child process failed with status %d", WEXITSTATUS(status));
}

/* skopeo may have started a credential helper, which is in its process group. */
void children_kill(void)
{
    FOR_EACH(pid, running) {
        (void)kill(-*pid, SIGKILL);
        (void)kill(*pid, SIGKILL);
        (void)waitpid(*pid, NULL, 0);
    }
    running.count = 0;
}

void give_to_children(int directory)
{
    if (geteuid() == 0)
        must(fchown(directory, CHILD_ID, CHILD_ID),
             "give a directory to the user nobody, who reads images for root");
}

static void note_interruption(int number)
{
    interrupted_by = number;
}

/* A signal that the caller ignores, as under `nohup`, stays ignored. */
void interruptions_defer(void (*clean_up)(void))
{
    const struct sigaction deferring = {.sa_handler = note_interruption, .sa_flags = SA_RESTART};
    clean_up_hook = clean_up;
    (void)signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(interruptions); i++) {
        struct sigaction before;
        if (sigaction(interruptions[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            (void)sigaction(interruptions[i], &deferring, NULL);
    }
}

void stop_if_interrupted(void)
{
    const int number = interrupted_by;
    if (number == 0)
        return;
    clean_up_hook();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    _exit(STATUS_SIGNAL + number);
}

bool await_input(int descriptor)
{
    struct pollfd watched = {.fd = descriptor, .events = POLLIN};
    const int ready = poll(&watched, 1, PAUSE_MS);
    if (ready < 0 && errno != EINTR)
        must(-1, "wait for a child");
    stop_if_interrupted();
    return ready > 0;
}
