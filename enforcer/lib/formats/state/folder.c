/* This file opens and makes the state folder and its entries. */
#include "enforcer/lib/formats/state/folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium/crypto_generichash.h>
#include <sodium/utils.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"

#define STATE_VERSION "ambit-state 1\n"
#define VERSION_FILE "version"
#define SEED_FILE "stand-in-seed"

enum {
    OPEN_DIRECTORY = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
    SEED_SIZE = 32,
    STAND_IN_SIZE = 16,
    ID_HASH_SIZE = 8,
    ID_NAME_MAX = 40,
    SMALL_FILE_MAX = 4096
};

/* Shells leave the tilde in `--state=~/dir` alone. The core reads it likewise, in trees.c. */
char *state_folder_path(const struct launch *launch)
{
    const char *path = launch->options.state != NULL ? launch->options.state : "~/" STATE_FOLDER;
    const bool is_in_home = launch->home != NULL && path[0] == '~' && strcspn(path, "/") == 1;
    return format_text("%s%s", is_in_home ? launch->home : "", path + is_in_home);
}

bool state_is_used(const struct launch *launch)
{
    return launch->options.state != NULL || bundle_has_mount(&launch->bundle, PATH_KEEP, 0);
}

static int check(long result, const char *action, const char *path)
{
    if (result < 0)
        fail("cannot %s the state folder %s: %m; --state names another", action, path);
    return (int)result;
}

static char *in_hexadecimal(const uint8_t *bytes, size_t size)
{
    return sodium_bin2hex(allocate(2 * size + 1), 2 * size + 1, bytes, size);
}

/* Returns NULL with errno set. It waits on no FIFO, and follows no link. */
static char *read_small_file(int directory, const char *name)
{
    size_t size = 0;
    CLOSING const int file =
        openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return file < 0 ? NULL : read_all(file, SMALL_FILE_MAX, &size);
}

static void write_new_file(int folder, const char *path, const char *name, const char *text)
{
    CLOSING const int file =
        check(openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR),
              "write in", path);
    if (write_all(file, text, strlen(text)) == 0 && fsync(file) == 0)
        return;
    const int error = errno;
    (void)unlinkat(folder, name, 0);
    errno = error;
    check(-1, "write in", path);
}

static void make_with_parents(const char *path)
{
    for (const char *end = path; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        FREEING char *const directory = format_text("%.*s", (int)(end - path), path);
        if (access(directory, F_OK) < 0 && mkdir(directory, S_IRWXU) < 0 && errno != EEXIST)
            check(-1, "make", path);
    }
}

/* A new file system has a `lost+found`, and may be mounted for this purpose. */
static bool is_empty(int folder, const char *path)
{
    DIR *stream = fdopendir(check(openat(folder, ".", OPEN_DIRECTORY), "list", path));
    if (stream == NULL)
        fail("out of memory");
    const struct dirent *entry = NULL;
    errno = 0;
    while ((entry = readdir(stream)) != NULL &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            strcmp(entry->d_name, "lost+found") == 0))
        continue;
    check(entry == NULL && errno != 0 ? -1 : 0, "list", path);
    closedir(stream);
    return entry == NULL;
}

/* Returns false for an empty directory. */
static bool has_version(int folder, const char *path)
{
    FREEING char *const version = read_small_file(folder, VERSION_FILE);
    if (version == NULL && errno != ENOENT)
        check(-1, "read", path);
    if (version == NULL && is_empty(folder, path))
        return false;
    if (version == NULL || strncmp(version, STATE_VERSION, strcspn(STATE_VERSION, " ") + 1) != 0)
        fail("%s holds other files, and is not a state folder; give --state an empty directory",
             path);
    if (strcmp(version, STATE_VERSION) != 0)
        fail("the version of the state folder %s is unknown to this release; upgrade, or name "
             "another with --state",
             path);
    return true;
}

static void make_missing_parts(int folder, const char *path)
{
    struct stat status;
    if (mkdirat(folder, STATE_ENTRIES, S_IRWXU) < 0 && errno != EEXIST)
        check(-1, "write in", path);
    if (fstatat(folder, SEED_FILE, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return;
    uint8_t seed[SEED_SIZE];
    must(getentropy(seed, sizeof(seed)), "draw random numbers");
    FREEING char *const digits = in_hexadecimal(seed, sizeof(seed));
    FREEING char *const line = format_text("%s\n", digits);
    write_new_file(folder, path, SEED_FILE, line);
}

/* The lock keeps two first runs from seeing each other's half-made folder. */
int state_folder_open(const char *path, bool make)
{
    if (make)
        make_with_parents(path);
    const int folder = open(path, OPEN_DIRECTORY);
    if (folder < 0 && errno == ENOENT && !make)
        return -1;
    check(folder, "open", path);
    check(flock(folder, make ? LOCK_EX : LOCK_SH), "lock", path);
    const bool exists = has_version(folder, path);
    if (!exists && !make) {
        close(folder);
        return -1;
    }
    if (!exists)
        write_new_file(folder, path, VERSION_FILE, STATE_VERSION);
    if (make)
        make_missing_parts(folder, path);
    check(flock(folder, LOCK_UN), "unlock", path);
    return folder;
}

/* A workload chooses the modes of its files, so this directory alone keeps other users out. */
int state_entries_open(int folder, const char *path)
{
    struct stat status;
    const int entries =
        check(openat(folder, STATE_ENTRIES, OPEN_DIRECTORY | O_NOFOLLOW), "open", path);
    check(fstat(entries, &status), "examine", path);
    if (status.st_uid != geteuid())
        fail("the state folder %s is that of user %u; name another with --state", path,
             status.st_uid);
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        fail("other users can reach %s/" STATE_ENTRIES "; close it with chmod 700", path);
    return entries;
}

char *state_stand_in(int folder, const char *path, const char *variable)
{
    uint8_t seed[SEED_SIZE];
    uint8_t hash[STAND_IN_SIZE];
    size_t size = 0;
    FREEING char *const digits = read_small_file(folder, SEED_FILE);
    check(digits == NULL ? -1 : 0, "read the seed in", path);
    if (sodium_hex2bin(seed, sizeof(seed), digits, strlen(digits), "\n", &size, NULL) < 0 ||
        size != sizeof(seed))
        fail("%s/" SEED_FILE " is damaged; remove it, and the stand-ins will be new ones", path);
    crypto_generichash(hash, sizeof(hash), (const uint8_t *)variable, strlen(variable), seed,
                       sizeof(seed));
    return in_hexadecimal(hash, sizeof(hash));
}

static void hash_text(crypto_generichash_state *state, const char *text)
{
    crypto_generichash_update(state, (const uint8_t *)text, strlen(text) + 1);
}

char *state_entry_id(const struct state_key *key)
{
    crypto_generichash_state state;
    uint8_t hash[crypto_generichash_BYTES];
    crypto_generichash_init(&state, NULL, 0, sizeof(hash));
    hash_text(&state, key->policy);
    FOR_EACH(param, key->params) {
        hash_text(&state, param->name);
        hash_text(&state, param->path);
    }
    crypto_generichash_final(&state, hash, sizeof(hash));

    FREEING char *const name = format_text("%.*s", ID_NAME_MAX, key->policy);
    for (char *at = name; *at != '\0'; at++)
        if (!(isascii(*at) && isalnum(*at)) && (at == name || *at != '-'))
            *at = '_';
    FREEING char *const digits = in_hexadecimal(hash, ID_HASH_SIZE);
    return format_text("%s-%s", *name == '\0' ? "_" : name, digits);
}

/* It is written once, under a name that a concurrent run may be writing too. */
static int write_about(int entry, const struct state_key *key)
{
    struct stat status;
    CLOSING const int file =
        openat(entry, STATE_ABOUT, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
               S_IRUSR | S_IWUSR);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    if (status.st_size > 0)
        return futimens(file, NULL);
    json_t *params = json_object();
    FOR_EACH(param, key->params)
        json_object_set_new(params, param->name, json_text(param->path));
    return json_write_line(
        file, json_pack("{so so}", "policy", json_text(key->policy), "params", params));
}

int state_entry_use(int entries, const struct state_key *key)
{
    static const char action[] = "make this run's entry in the state folder";
    FREEING char *const id = state_entry_id(key);
    struct stat status = {0};
    int entry = -1;
    /* `ambit kept` may delete the entry until the lock is held. */
    while (status.st_nlink == 0) {
        close_owned(&entry);
        if (mkdirat(entries, id, S_IRWXU) < 0 && errno != EEXIST)
            must(-1, action);
        entry = openat(entries, id, OPEN_DIRECTORY | O_NOFOLLOW);
        if (entry < 0 && errno == ENOENT)
            continue;
        must(flock(must(entry, action), LOCK_SH), action);
        must(fstat(entry, &status), action);
    }
    /* An ID-mapped mount maps one group, so a setgid parent must not hand its own down. */
    if (status.st_mode & S_ISGID) {
        must(fchown(entry, (uid_t)-1, getegid()), action);
        must(fchmod(entry, S_IRWXU), action);
    }
    must(write_about(entry, key), action);
    return entry;
}
