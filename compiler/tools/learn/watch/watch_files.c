/* This file watches the calls that open, change, map and start files. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/tools/learn/watch/uses.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/host/caller.h"

enum {
    MOST_INTERPRETERS = 5, /* as in the kernel */
    SCRIPT_HEAD = 256,
    MMAP_FLAGS = 3,
};

static char *read_path(struct watcher *watcher, const struct call *call, struct watched_path where)
{
    const uint64_t address = call->data.args[where.path];
    FREEING char *const path = address == 0 ? NULL : caller_read_text(call->thread, address);
    watcher->record.unreadable |= address != 0 && path == NULL;
    const int directory =
        where.directory == NO_ARGUMENT ? AT_FDCWD : (int)call->data.args[where.directory];
    return path == NULL ? NULL : uses_locate(call->thread, directory, path);
}

static bool enter_path(struct watcher *watcher, struct call *call)
{
    call->paths[0] = read_path(watcher, call, call->watched->paths[0]);
    struct stat status;
    call->existed = call->paths[0] != NULL && stat(call->paths[0], &status) == 0;
    call->is_directory = call->existed && S_ISDIR(status.st_mode);
    return call->paths[0] != NULL;
}

static bool enter_paths(struct watcher *watcher, struct call *call)
{
    call->paths[1] = read_path(watcher, call, call->watched->paths[1]);
    return enter_path(watcher, call) && call->paths[1] != NULL;
}

static void note_open(struct watcher *watcher, const struct call *call, uint64_t flags)
{
    const char *path = call->paths[0];
    if (call->result < 0 || (flags & O_PATH))
        return;
    if (!call->existed && (flags & O_CREAT)) {
        FREEING char *const target = realpath(path, NULL); /* it may be a link to nothing */
        uses_add_entry(watcher, ENTRY_MADE, target != NULL ? target : path);
    }
    const bool writes = (flags & (O_WRONLY | O_RDWR)) != O_RDONLY || (flags & O_TRUNC);
    uses_add(watcher, writes ? USE_WRITE : call->is_directory ? USE_ENTER : USE_READ, path);
}

/* `detail` is the argument that holds the flags. */
static void leave_open(struct watcher *watcher, const struct call *call)
{
    note_open(watcher, call, call->data.args[call->watched->detail]);
}

/* `detail` is the argument that points to the flags. */
static void leave_open_how(struct watcher *watcher, const struct call *call)
{
    uint64_t flags = 0;
    if (caller_read(call->thread, call->data.args[call->watched->detail], &flags, sizeof(flags)))
        note_open(watcher, call, flags);
}

static void leave_write(struct watcher *watcher, const struct call *call)
{
    note_open(watcher, call, O_WRONLY | O_CREAT);
}

static void leave_read(struct watcher *watcher, const struct call *call)
{
    note_open(watcher, call, O_RDONLY);
}

/* `detail` is an `enum entry_change`. */
static void leave_entry(struct watcher *watcher, const struct call *call)
{
    if (call->result == 0)
        uses_add_entry(watcher, (enum entry_change)call->watched->detail, call->paths[0]);
}

static void leave_rename(struct watcher *watcher, const struct call *call)
{
    if (call->result != 0)
        return;
    uses_add_entry(watcher, ENTRY_REMOVED, call->paths[0]);
    uses_add_entry(watcher, ENTRY_MADE, call->paths[1]);
}

static void note_descriptor(struct watcher *watcher, const struct call *call, enum use_kind kind)
{
    const int descriptor = (int)call->data.args[call->watched->detail];
    FREEING char *const path = uses_locate(call->thread, descriptor, "");
    if (path != NULL)
        uses_add(watcher, kind, path);
}

/* For this and the next, `detail` is the argument that holds the descriptor. */
static bool enter_list(struct watcher *watcher, struct call *call)
{
    note_descriptor(watcher, call, USE_READ);
    return false;
}

/* The filter stops only those that ask for code. */
static bool enter_map(struct watcher *watcher, struct call *call)
{
    if (!(call->data.args[MMAP_FLAGS] & MAP_ANONYMOUS))
        note_descriptor(watcher, call, USE_LOAD);
    return false;
}

/* An exec that succeeds is reported by an event of its own, which takes the path from here. */
static bool enter_exec(struct watcher *watcher, struct call *call)
{
    enter_path(watcher, call);
    return false;
}

static char *interpreter_of(pid_t process, const char *script)
{
    char head[SCRIPT_HEAD + 1] = "";
    CLOSING const int file = open(script, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || read(file, head, SCRIPT_HEAD) < 0 || !has_prefix(head, "#!"))
        return NULL;
    char *name = head + 2 + strspn(head + 2, " \t");
    name[strcspn(name, " \t\n")] = '\0';
    return uses_locate(process, AT_FDCWD, name);
}

/* So far the kernel has mapped the program and its loader, and nothing else. */
static void note_mapped(struct watcher *watcher, pid_t process)
{
    FREEING char *const name = format_text("/proc/%d/maps", process);
    FREEING char *const maps = read_text_at(AT_FDCWD, name);
    char *rest = maps;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;)
        if (strstr(line, " r-xp ") != NULL && strchr(line, '/') != NULL)
            uses_add(watcher, USE_RUN, strchr(line, '/'));
}

void files_note_start(struct watcher *watcher, pid_t process, const char *spelt)
{
    char *program = spelt == NULL ? NULL : format_text("%s", spelt);
    for (int depth = 0; program != NULL && depth <= MOST_INTERPRETERS; depth++) {
        FREEING char *const script = program;
        uses_add(watcher, USE_RUN, script);
        program = interpreter_of(process, script);
    }
    free(program);
    note_mapped(watcher, process);
}

struct watched watched_file_call(const struct file_call *call)
{
    static const struct watched by_use[] = {
        [FILE_ENTER] = {.enter = enter_path, .leave = leave_read},
        [FILE_OPEN] = {.enter = enter_path, .leave = leave_open},
        [FILE_OPEN_HOW] = {.enter = enter_path, .leave = leave_open_how},
        [FILE_CHANGE] = {.enter = enter_path, .leave = leave_write},
        [FILE_SET_ATTRIBUTE] = {.enter = enter_path, .leave = leave_write},
        [FILE_MAKE] = {.enter = enter_path, .leave = leave_entry, .detail = ENTRY_MADE},
        [FILE_REMOVE] = {.enter = enter_path, .leave = leave_entry, .detail = ENTRY_REMOVED},
        [FILE_REPLACE] = {.enter = enter_paths, .leave = leave_rename},
    };
    const enum file_use use = call->paths[call->paths[1].use != FILE_NONE].use;
    struct watched watched = by_use[use];
    for (size_t i = 0; i < COUNT_OF(watched.paths); i++) {
        const int position = (int)call->paths[i].position;
        watched.paths[i] = (struct watched_path){call->at ? position - 1 : NO_ARGUMENT, position};
    }
    if (use == FILE_OPEN || use == FILE_OPEN_HOW)
        watched.detail = watched.paths[0].path + 1;
    return watched;
}

const struct watched watched_other_calls[] = {
    {"execve", enter_exec, NULL, {{NO_ARGUMENT, 0}}, 0},
    {"execveat", enter_exec, NULL, {{0, 1}}, 0},
    {"getdents64", enter_list, NULL, {{0}}, 0},
    {"mmap", enter_map, NULL, {{0}}, 4},
    {0},
};
