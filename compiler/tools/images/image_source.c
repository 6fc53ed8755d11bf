/* This file finds blobs in an OCI layout, and runs skopeo to get them from a registry. */
#include "compiler/tools/images/image_source.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compiler/base/file_io.h"
#include "compiler/base/text.h"
#include "compiler/tools/images/progress.h"
#include "compiler/tools/images/pull_children.h"
#include "compiler/tools/images/unpack/manifest.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/state/tree.h"

#define DOWNLOADS "downloads"
#define BLOBS "blobs" /* within DOWNLOADS */

enum {
    LOGINS_SIZE_MAX = 1 << 20
};

/* Of root's environment, skopeo gets only these, since other processes of `nobody` can read it. */
static const char *const passed_variables[] = {
    "PATH",     "HTTPS_PROXY", "https_proxy",   "HTTP_PROXY",   "http_proxy",
    "NO_PROXY", "no_proxy",    "SSL_CERT_FILE", "SSL_CERT_DIR", "CONTAINERS_REGISTRIES_CONF",
};

/* Its type is checked before it is opened, since opening a device or a FIFO has effects. */
static int reopen_regular(int handle)
{
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    errno = EINVAL;
    FREEING char *const name = format_text("/proc/self/fd/%d", handle);
    return S_ISREG(status.st_mode) ? open(name, O_RDONLY | O_CLOEXEC) : -1;
}

/* Blobs are found by their digests, so the layout's own index is not needed. */
static int open_in_layout(const struct image_source *source, const char *hex)
{
    CLOSING const int layout = open(source->layout, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (layout < 0)
        fail("cannot open the OCI layout %s: %m%s", source->layout,
             errno == ENOENT && strchr(source->layout, ':') != NULL
                 ? "; leave any tag out, since the policy's digest chooses the image"
                 : "");
    const char *path = arena_format(source->arena, "blobs/sha256/%s", hex);
    CLOSING const int handle = openat(layout, path, O_PATH | O_CLOEXEC);
    const int file = reopen_regular(handle);
    if (file >= 0)
        return file;
    if (errno != ENOENT)
        fail("cannot read %s/%s: %s", source->layout, path,
             errno == EINVAL ? "it is not a regular file" : strerror(errno));
    if (faccessat(layout, "oci-layout", F_OK, 0) < 0)
        fail("%s is not an OCI layout: it has no file `oci-layout`", source->layout);
    fail("the layout %s lacks sha256:%s; `skopeo copy --all --preserve-digests` makes one that "
         "keeps an image's digests",
         source->layout, hex);
}

/* `nobody` cannot read root's logins, so it gets a copy of the file that skopeo would try first. */
static int copy_logins(struct arena *arena)
{
    const char *named = getenv("REGISTRY_AUTH_FILE");
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    const char *home = getenv("HOME") != NULL ? getenv("HOME") : "/root";
    const char *const usual[] = {
        runtime != NULL ? arena_format(arena, "%s/containers/auth.json", runtime)
                        : "/run/containers/0/auth.json",
        arena_format(arena, "%s/.config/containers/auth.json", home),
        arena_format(arena, "%s/.docker/config.json", home),
    };
    const char *path = named != NULL && *named != '\0' ? named : NULL;
    for (size_t i = 0; path == NULL && i < COUNT_OF(usual); i++)
        path = access(usual[i], F_OK) == 0 ? usual[i] : NULL;
    struct file logins = {.bytes = "{}", .size = 2};
    const char *fault = path == NULL ? NULL : file_read(arena, path, LOGINS_SIZE_MAX, &logins);
    if (fault != NULL)
        fail("cannot read the registry logins in %s: %s", path, fault);
    const int copy = must(memfd_create("logins", 0), "copy the registry logins");
    must(write_all(copy, logins.bytes, logins.size), "copy the registry logins");
    return copy;
}

static char **environment_for_nobody(struct arena *arena, int logins)
{
    char **variables = arena_alloc(arena, COUNT_OF(passed_variables) + 3, sizeof(*variables));
    size_t count = 0;
    variables[count++] = "HOME=/nonexistent";
    variables[count++] = arena_format(arena, "REGISTRY_AUTH_FILE=/proc/self/fd/%d", logins);
    for (size_t i = 0; i < COUNT_OF(passed_variables); i++) {
        const char *value = getenv(passed_variables[i]);
        if (value != NULL)
            variables[count++] = arena_format(arena, "%s=%s", passed_variables[i], value);
    }
    return variables;
}

struct skopeo_call {
    const char *const *words;
    int output;    /* or -1 */
    int directory; /* that it fills, or -1 */
    uint64_t size; /* of the layers that it downloads, or 0 */
};

static _Noreturn void become_skopeo(const struct image_source *source,
                                    const struct skopeo_call *call, int logins)
{
    struct rlimit file_size;
    must(getrlimit(RLIMIT_FSIZE, &file_size), "read the limit on files");
    file_size.rlim_cur = MIN(file_size.rlim_cur, call->size + DOCUMENT_SIZE_MAX);
    must(setrlimit(RLIMIT_FSIZE, &file_size), "limit the download");
    if (logins >= 0 && chdir(source->work_path) < 0)
        fail("the user nobody, who downloads for root, cannot reach the store: %m; name another "
             "with --store, or give an OCI layout with --from");
    execvpe(call->words[0], (char *const *)call->words,
            logins >= 0 ? environment_for_nobody(source->arena, logins) : environ);
    fail("cannot start skopeo: %m; install it, or give an OCI layout with --from");
}

static uint64_t bytes_downloaded(int directory)
{
    struct stat status;
    uint64_t bytes = 0;
    const int blobs = kept_open(directory, BLOBS, O_RDONLY | O_DIRECTORY);
    DIR *stream = blobs < 0 ? NULL : fdopendir(blobs);
    if (stream == NULL)
        return 0;
    for (const struct dirent *entry; (entry = readdir(stream)) != NULL;)
        if (fstatat(blobs, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            bytes += (uint64_t)status.st_size;
    closedir(stream);
    return bytes;
}

/* skopeo's last line reads `time="..." level=fatal msg="..."`. */
static const char *without_framing(struct arena *arena, const char *line)
{
    static const char start[] = " msg=\"";
    const char *message = strstr(line, start);
    if (message == NULL)
        return has_prefix(line, "ambit pull: ") ? line + strlen("ambit pull: ") : line;
    struct buffer text = {.arena = arena};
    for (message += strlen(start); *message != '\0' && *message != '"'; message++) {
        message += message[0] == '\\' && (message[1] == '"' || message[1] == '\\');
        buffer_add_bytes(&text, message, 1);
    }
    return buffer_text(&text);
}

static void run_skopeo(const struct image_source *source, const struct skopeo_call *call)
{
    CLOSING const int logins = geteuid() == 0 ? copy_logins(source->arena) : -1;

    const struct child child = child_start(call->output, &logins, 1);
    if (child.pid == 0)
        become_skopeo(source, call, logins);
    CLOSING const int end = must(syscall(SYS_pidfd_open, child.pid, 0), "watch skopeo");
    do {
        const uint64_t done = bytes_downloaded(call->directory);
        progress_show(call->directory < 0 ? "Asking the registry" : "Downloading", done,
                      call->size);
        if (done > call->size + 4 * (uint64_t)DOCUMENT_SIZE_MAX)
            fail("the registry sends more than the manifest of %s states", source->name);
    } while (!await_input(end));
    const char *fault = child_finish(source->arena, &child);
    if (fault != NULL)
        fail("cannot fetch %s: %s", source->name, without_framing(source->arena, fault));
}

static const char *address_of(const struct image_source *source, const char *hex)
{
    return arena_format(source->arena, "docker://%s@sha256:%s", source->name, hex);
}

int source_open_manifest(struct image_source *source, const char *hex)
{
    if (source->layout != NULL)
        return open_in_layout(source, hex);
    const char *const words[] = {"skopeo", "inspect", "--raw", address_of(source, hex), NULL};
    CLOSING const int output =
        must(openat(source->work, hex, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR),
             "write in the image store");
    run_skopeo(source, &(struct skopeo_call){words, output, .directory = -1});
    return must(reopen_regular(output), "read a manifest");
}

/* The `dir:` form keeps each blob as the registry sent it. */
void source_fetch(struct image_source *source, const char *hex, uint64_t size)
{
    if (source->layout != NULL)
        return;
    const char *destination =
        arena_format(source->arena, "dir:%s/" DOWNLOADS "/" BLOBS, source->work_path);
    const char *const words[] = {"skopeo",          "copy",
                                 "--quiet",         "--preserve-digests",
                                 "--retry-times=2", address_of(source, hex),
                                 destination,       NULL};
    must(mkdirat(source->work, DOWNLOADS, S_IRWXU), "write in the image store");
    source->downloaded = must(kept_open(source->work, DOWNLOADS, O_RDONLY | O_DIRECTORY),
                              "open the directory for downloads");
    give_to_children(source->downloaded);
    run_skopeo(source, &(struct skopeo_call){words, -1, source->downloaded, size});
}

int source_open_blob(const struct image_source *source, const char *hex)
{
    if (source->layout != NULL)
        return open_in_layout(source, hex);
    CLOSING const int handle =
        kept_open(source->downloaded, arena_format(source->arena, BLOBS "/%s", hex), O_PATH);
    const int file = reopen_regular(handle);
    if (file < 0)
        fail("skopeo did not deliver the blob sha256:%s: %m", hex);
    return file;
}

void source_close(const struct image_source *source)
{
    if (source->downloaded < 0)
        return;
    must(kept_empty(source->downloaded), "delete the downloads");
    close(source->downloaded);
}
