/* This file makes the image store, and adds and removes whole images. */
#include "compiler/tools/images/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "compiler/base/launcher.h"
#include "compiler/base/text.h"
#include "compiler/tools/images/unpack/image_tree.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/lib/formats/state/tree.h"

#define STAGED "image" /* in `work/HEX`: what becomes, or was, `sha256/HEX` */

enum {
    OPEN_DIRECTORY = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    WORK_MODE = 0711 /* `nobody` passes through to root's downloads, but cannot take the lock */
};

static const char writing[] = "write in the image store";

/* Takes the descriptor over. */
static text_list names_in(struct arena *arena, int directory)
{
    text_list names = {0};
    DIR *stream = fdopendir(must(directory, "list a directory of the image store"));
    if (stream == NULL)
        fail("out of memory");
    for (const struct dirent *entry; errno = 0, (entry = readdir(stream)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            *APPEND(arena, names) = arena_format(arena, "%s", entry->d_name);
    must(errno == 0 ? 0 : -1, "list a directory of the image store");
    closedir(stream);
    return names;
}

struct store store_find(struct arena *arena, const char *named)
{
    const bool is_root = geteuid() == 0;
    const bool needs_home = named != NULL ? named[0] == '~' : !is_root;
    if (named != NULL && *named == '\0')
        fail("--store needs a directory");
    FREEING char *const path =
        image_store_path(named, is_root, needs_home ? launcher_home(arena) : NULL);
    return (struct store){arena, arena_format(arena, "%s", path), image_store_open(path, is_root)};
}

static text_list made_directories;

static void remove_made_directories(void)
{
    while (made_directories.count > 0)
        (void)rmdir(made_directories.items[--made_directories.count]);
}

/* Through sudo a launch reads root's store with the invoking user's rights, so that one is open. */
static void make_with_parents(struct arena *arena, const char *path)
{
    for (const char *end = path; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        const char *directory = arena_copy(arena, path, (size_t)(end - path));
        if (mkdir(directory, geteuid() == 0 ? IMAGE_MODE_EXECUTABLE : S_IRWXU) == 0)
            *APPEND(arena, made_directories) = directory;
        else if (errno != EEXIST)
            fail("cannot make the image store %s: %m; --store names another", path);
    }
}

/* Another pull may be making the store too, and a new file system has a `lost+found`. */
static void check_is_unused(const struct store *store, int directory)
{
    static const char *const own[] = {IMAGE_STORE_VERSION_FILE, IMAGE_STORE_IMAGES,
                                      IMAGE_STORE_WORK, "lost+found"};
    const text_list names = names_in(store->arena, openat(directory, ".", OPEN_DIRECTORY));
    FOR_EACH(name, names) {
        size_t i = 0;
        while (i < COUNT_OF(own) && strcmp(*name, own[i]) != 0)
            i++;
        if (i == COUNT_OF(own))
            fail("%s holds other files, and is not an image store; give --store an empty directory",
                 store->path);
    }
}

static int open_part(const struct store *store, int directory, const char *name, mode_t mode)
{
    const int part = mkdirat(directory, name, mode) < 0 && errno != EEXIST
                         ? -1
                         : openat(directory, name, OPEN_DIRECTORY);
    if (part < 0)
        fail("cannot write in the image store %s: %m; --store names another", store->path);
    image_store_check_owner(part, arena_format(store->arena, "%s/%s", store->path, name),
                            geteuid() == 0);
    return part;
}

static int open_work_area(const struct store *store)
{
    return open_part(store, store->directory, IMAGE_STORE_WORK, WORK_MODE);
}

/* The version appears by a rename, so that no launch sees a part of it. */
static void write_version(const struct store *store, int directory)
{
    CLOSING const int area = open_part(store, directory, IMAGE_STORE_WORK, WORK_MODE);
    must(flock(area, LOCK_EX), "lock the image store");
    CLOSING const int file =
        must(openat(area, IMAGE_STORE_VERSION_FILE,
                    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, IMAGE_MODE_PLAIN),
             writing);
    must(write_all(file, IMAGE_STORE_VERSION, strlen(IMAGE_STORE_VERSION)), writing);
    must(fsync(file), writing);
    must(renameat(area, IMAGE_STORE_VERSION_FILE, directory, IMAGE_STORE_VERSION_FILE), writing);
}

void store_make(struct store *store)
{
    if (store->directory >= 0)
        return;
    fail_through(remove_made_directories);
    make_with_parents(store->arena, store->path);
    FREEING char *const real = image_store_path(store->path, geteuid() == 0, NULL);
    store->path = arena_format(store->arena, "%s", real);
    CLOSING const int directory = must(open(real, OPEN_DIRECTORY), "open the image store");
    check_is_unused(store, directory);
    image_store_check_owner(directory, real, geteuid() == 0);
    fail_through(NULL);
    write_version(store, directory);
    store->directory = must(image_store_open(real, geteuid() == 0), "open the image store");
}

int store_begin_work(const struct store *store, const char *hex)
{
    struct stat status = {0};
    CLOSING const int area = open_work_area(store);
    int work = -1;
    /* The process that had the directory may remove it at any time until the lock is held. */
    while (status.st_nlink == 0) {
        close_owned(&work);
        if (mkdirat(area, hex, WORK_MODE) < 0 && errno != EEXIST)
            must(-1, writing);
        work = openat(area, hex, OPEN_DIRECTORY);
        if (work < 0 && errno == ENOENT)
            continue;
        if (flock(must(work, writing), LOCK_EX | LOCK_NB) < 0) {
            must(errno == EWOULDBLOCK ? 0 : -1, "lock a directory of the image store");
            close(work);
            return -1;
        }
        must(fstat(work, &status), writing);
    }
    must(kept_empty(work), "remove what an earlier pull has left");
    return work;
}

void store_end_work(const struct store *store, const char *hex, int work)
{
    const char *path = arena_format(store->arena, IMAGE_STORE_WORK "/%s", hex);
    if (kept_empty(work) < 0 || unlinkat(store->directory, path, AT_REMOVEDIR) < 0)
        notice("cannot remove %s/%s: %m", store->path, path);
    close(work);
}

void store_sweep(const struct store *store)
{
    const text_list names = names_in(store->arena, open_work_area(store));
    FOR_EACH(name, names) {
        const int work = image_is_hex(*name) ? store_begin_work(store, *name) : -1;
        if (work >= 0)
            store_end_work(store, *name, work);
    }
}

/* Until it is sealed, no other process of the unpacker's user may reach the root. */
int store_new_root(int work)
{
    must(mkdirat(work, STAGED, S_IRWXU), writing);
    must(mkdirat(work, STAGED "/" IMAGE_ROOT, IMAGE_MODE_EXECUTABLE), writing);
    return must(openat(work, STAGED "/" IMAGE_ROOT, OPEN_DIRECTORY), writing);
}

struct tally {
    uint64_t bytes;
    uint64_t files;
};

/*
 * The unpacker is not trusted to have kept to its modes. No process can change the tree any more,
 * so a name still means what `fstatat` found.
 */
static void seal_entry(int parent, const char *name, int depth, struct tally *tally)
{
    static const char action[] = "set the owners and modes of the image's files";
    struct stat status;
    must(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW), action);
    const bool is_directory = S_ISDIR(status.st_mode);
    const mode_t mode =
        is_directory || (status.st_mode & S_IXUSR) ? IMAGE_MODE_EXECUTABLE : IMAGE_MODE_PLAIN;
    if (!is_directory && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        fail("the unpacker has made a special file");
    if (!S_ISLNK(status.st_mode) && (status.st_mode & ~S_IFMT) != mode)
        must(fchmodat(parent, name, mode, 0), action);
    if (status.st_uid != geteuid() || status.st_gid != getegid())
        must(fchownat(parent, name, geteuid(), getegid(), AT_SYMLINK_NOFOLLOW), action);
    tally->files += depth > 0;
    tally->bytes += S_ISREG(status.st_mode) ? (uint64_t)status.st_size / status.st_nlink : 0;
    if (!is_directory)
        return;
    if (depth > IMAGE_DEPTH_MAX)
        fail("the image's directories lie more than %d deep", IMAGE_DEPTH_MAX);
    struct arena arena = {0};
    CLOSING const int directory = must(openat(parent, name, OPEN_DIRECTORY), action);
    const text_list children = names_in(&arena, dup(directory));
    FOR_EACH(child, children)
        seal_entry(directory, *child, depth + 1, tally);
    arena_free(&arena);
}

void store_seal(const struct store *store, int work, json_t *about)
{
    struct tally tally = {0};
    CLOSING const int image = must(openat(work, STAGED, OPEN_DIRECTORY), writing);
    seal_entry(image, IMAGE_ROOT, 0, &tally);
    json_object_set_new(about, "bytes", json_integer((json_int_t)tally.bytes));
    json_object_set_new(about, "files", json_integer((json_int_t)tally.files));
    CLOSING const int file =
        must(openat(image, IMAGE_ABOUT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, IMAGE_MODE_PLAIN),
             writing);
    must(json_write_line(file, json_incref(about)), writing);
    must(fchmod(image, IMAGE_MODE_EXECUTABLE), writing);
    must(syncfs(store->directory), "write the image to the disk");
}

void store_publish(const struct store *store, const char *hex, int work)
{
    CLOSING const int images =
        open_part(store, store->directory, IMAGE_STORE_IMAGES, IMAGE_MODE_EXECUTABLE);
    must(renameat(work, STAGED, images, hex), writing);
    must(fsync(images), "write the image to the disk");
}

text_list store_list(const struct store *store)
{
    text_list found = {0};
    const int images =
        store->directory < 0 ? -1 : openat(store->directory, IMAGE_STORE_IMAGES, OPEN_DIRECTORY);
    if (store->directory < 0 || (images < 0 && errno == ENOENT))
        return found;
    const text_list names = names_in(store->arena, images);
    FOR_EACH(name, names)
        if (image_is_hex(*name))
            *APPEND(store->arena, found) = *name;
    return found;
}

/* The rename is on the disk before any file goes, so that a crash cannot leave a part in place. */
bool store_remove(const struct store *store, const char *hex)
{
    CLOSING const int images =
        open_part(store, store->directory, IMAGE_STORE_IMAGES, IMAGE_MODE_EXECUTABLE);
    const int work = store_begin_work(store, hex);
    if (work < 0)
        return false;
    const int image = openat(images, hex, OPEN_DIRECTORY);
    const bool is_free = image < 0 || flock(image, LOCK_EX | LOCK_NB) == 0;
    if (is_free && renameat(images, hex, work, STAGED) < 0 && errno != ENOENT)
        fail("cannot remove the image sha256:%s: %m", hex);
    close_owned(&image);
    must(fsync(images), writing);
    store_end_work(store, hex, work);
    return is_free;
}
