/*
 * Usage: saboteur LOG list - - - COMMAND...
 *        saboteur LOG ERRNO|kill TASK CALL TURN COMMAND...
 *
 * Runs a command, and makes one system call of one of its tasks fail, or kills the task there.
 * strace counts turns in every process at once, so that a parent's failure hides its children's.
 * Here a task is named by its descent: `0.2` is the second that the command started.
 *
 * `list` writes `TASK CALL` to LOG for every call; otherwise LOG gets `hit` if the turn came. A
 * task is let go at an `execve`, which starts the workload, but followed through the gate's
 * `execveat`. For x86-64.
 */
#include <err.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_TASKS = 256,
    NAME_SIZE = 64,
    BROKEN = 99
};

struct task {
    pid_t id;
    char name[NAME_SIZE]; /* empty until its parent has reported it */
    int children;
    bool waiting; /* for its name */
};

static struct task tasks[MOST_TASKS];
static size_t task_count;

static struct {
    FILE *log;
    bool listing;
    int error; /* 0 kills */
    const char *task;
    long call;
    long turns_left;
    bool launched;
    bool failing; /* between the entry and the exit of the call */
} plot;

static struct task *task_of(pid_t id)
{
    for (size_t i = 0; i < task_count; i++)
        if (tasks[i].id == id)
            return &tasks[i];
    if (task_count == MOST_TASKS)
        errx(BROKEN, "too many tasks");
    tasks[task_count].id = id;
    return &tasks[task_count++];
}

static void resume(const struct task *task, int signal)
{
    const bool is_target = strcmp(task->name, plot.task) == 0;
    const bool watched = plot.listing || (is_target && (plot.turns_left > 0 || plot.failing));
    ptrace(plot.launched && watched ? PTRACE_SYSCALL : PTRACE_CONT, task->id, NULL, (long)signal);
}

static void set_register(pid_t id, size_t offset, long value)
{
    ptrace(PTRACE_POKEUSER, id, offset, value);
}

static void on_call(const struct task *task)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, task->id, sizeof(info), &info);
    if (info.op == PTRACE_SYSCALL_INFO_EXIT && plot.failing) {
        set_register(task->id, offsetof(struct user_regs_struct, rax), -plot.error);
        plot.failing = false;
    } else if (info.op == PTRACE_SYSCALL_INFO_ENTRY && plot.listing) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)info.entry.nr);
        (void)fprintf(plot.log, "%s %s\n", task->name, name == NULL ? "unknown" : name);
        free(name);
    } else if (info.op == PTRACE_SYSCALL_INFO_ENTRY && (long)info.entry.nr == plot.call &&
               --plot.turns_left == 0) {
        (void)fputs("hit\n", plot.log);
        plot.failing = plot.error != 0;
        set_register(task->id, offsetof(struct user_regs_struct, orig_rax), -1);
        if (plot.error == 0)
            kill(task->id, SIGKILL);
    }
}

static void release(struct task *task)
{
    if (task->waiting)
        resume(task, 0);
    task->waiting = false;
}

static void on_birth(struct task *parent)
{
    unsigned long id = 0;
    if (ptrace(PTRACE_GETEVENTMSG, parent->id, NULL, &id) < 0)
        return;
    char name[NAME_SIZE];
    if (snprintf(name, sizeof(name), "%s.%d", parent->name, ++parent->children) >= NAME_SIZE)
        errx(BROKEN, "too long a descent");
    struct task *child = task_of((pid_t)id);
    memcpy(child->name, name, sizeof(name));
    release(child);
}

static void on_stop(struct task *task, int status)
{
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (task->name[0] == '\0') {
        task->waiting = true;
        return;
    }
    if (event == PTRACE_EVENT_EXEC && plot.launched &&
        ptrace(PTRACE_PEEKUSER, task->id, offsetof(struct user_regs_struct, orig_rax), NULL) ==
            SYS_execve) {
        ptrace(PTRACE_DETACH, task->id, NULL, NULL);
        return;
    }
    plot.launched |= event == PTRACE_EVENT_EXEC;
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        on_birth(task);
    const bool at_call = signal == (SIGTRAP | 0x80);
    if (at_call)
        on_call(task);
    resume(task, event != 0 || at_call ? 0 : signal);
}

static pid_t start(char *const *command)
{
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    int barrier[2];
    const pid_t pid = pipe(barrier) < 0 ? -1 : fork();
    if (pid < 0)
        err(BROKEN, "cannot start %s", command[0]);
    close(barrier[1 - (pid > 0)]);
    if (pid == 0) {
        if (read(barrier[0], &(char){0}, 1) == 0)
            execv(command[0], command);
        err(BROKEN, "cannot run %s", command[0]);
    }
    if (ptrace(PTRACE_SEIZE, pid, NULL, options) < 0)
        err(BROKEN, "cannot trace %s", command[0]);
    task_of(pid)->name[0] = '0';
    close(barrier[1]);
    return pid;
}

int main(int argc, char **argv)
{
    if (argc < 7)
        errx(BROKEN, "usage: saboteur LOG list|kill|ERRNO TASK CALL TURN COMMAND...");
    plot.log = fopen(argv[1], "we");
    if (plot.log == NULL)
        err(BROKEN, "%s", argv[1]);
    plot.listing = strcmp(argv[2], "list") == 0;
    plot.error = (int)strtol(argv[2], NULL, 10);
    plot.task = argv[3];
    plot.call = seccomp_syscall_resolve_name(argv[4]);
    plot.turns_left = strtol(argv[5], NULL, 10);

    const pid_t command = start(argv + 6);
    int result = BROKEN;
    int status = 0;
    for (pid_t id; (id = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status)) {
            on_stop(task_of(id), status);
            continue;
        }
        if (id == command)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        /* A parent that was killed in a fork never reports its child. */
        for (size_t i = 0; i < task_count && WIFSIGNALED(status); i++)
            if (tasks[i].waiting) {
                tasks[i].name[0] = '?';
                release(&tasks[i]);
            }
    }
    return fclose(plot.log) == 0 ? result : BROKEN;
}
