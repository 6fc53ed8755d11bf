/*
 * This file lists the paths of a Linux host that hold secrets, caches, or files of many programs.
 */
#include "compiler/tools/learn/propose/known_paths.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/values/path_syntax.h"

/* Each table holds shell patterns, and ends with NULL. */

static const char *const incidental[] = {
    "/etc/gai.conf",   "/etc/host.conf",      "/etc/locale.alias",   "/dev/log",
    "/dev/pts",        "/dev/ptmx",           "/run/systemd/userdb", "/sys/fs/cgroup",
    "/sys/fs/selinux", "/sys/devices/system", "/sys/kernel/mm",      NULL,
};

static const char *const resolvers[] = {"/run/nscd", "/run/systemd/resolve", NULL};

static const char *const shared[] = {
    "/*",        "/usr/*",      "/usr/local/*", "/var/*",    "/home/*",
    "/run/user", "/run/user/*", "/dev/shm",     "~/.config", "~/.cache",
    "~/.local",  "~/.local/*",  "/etc/ssl",     "/etc/pki",  NULL,
};

static const char *const secret_paths[] = {
    "~/.ssh",
    "~/.gnupg",
    "~/.aws",
    "~/.azure",
    "~/.kube",
    "~/.docker",
    "~/.config/gcloud",
    "~/.config/gh",
    "~/.mozilla",
    "~/.password-store",
    "~/.m2/settings.xml",
    "~/.local/share/keyrings",
    "/etc/shadow",
    "/etc/gshadow",
    "/etc/sudoers*",
    "/etc/ssl/private",
    "/etc/ssh/ssh_host_*",
    "/run/secrets",
    NULL,
};

static const char *const secret_names[] = {
    ".env",
    ".env.*",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
    "*.key",
    "*.p12",
    "*.pfx",
    NULL,
};

static const char *const trusted[] = {"/etc", "/usr", "/opt",  "/boot", "/var/spool",
                                      "/sys", "~/.*", "~/bin", NULL};

static const char *const caches[] = {"~/.cache/*", "~/.npm", "~/.ccache", "/tmp/pytest-of-*", NULL};

static bool matches(const char *const *patterns, const char *text, int flags)
{
    while (*patterns != NULL && fnmatch(*patterns, text, FNM_PATHNAME | flags) != 0)
        patterns++;
    return *patterns != NULL;
}

static const char *with_tilde(const struct proposal *proposal, const char *path)
{
    if (!path_within(path, proposal->home))
        return path;
    return arena_format(proposal->arena, "~%s", path + strlen(proposal->home));
}

bool path_is_resolver(const char *path)
{
    return matches(resolvers, path, FNM_LEADING_DIR);
}

bool path_is_incidental(const char *path)
{
    return matches(incidental, path, FNM_LEADING_DIR) || path_is_resolver(path);
}

bool path_is_shared(const struct proposal *proposal, const char *path)
{
    return path_within(proposal->home, path) ||
           (path_within(proposal->cwd, path) && strcmp(proposal->cwd, path) != 0) ||
           (strcmp(proposal->cwd, path) != 0 && matches(shared, with_tilde(proposal, path), 0));
}

bool path_is_secret(const struct proposal *proposal, const char *path)
{
    return matches(secret_paths, with_tilde(proposal, path), FNM_LEADING_DIR) ||
           matches(secret_names, path_last_component(path), 0);
}

bool path_holds_secret(const struct proposal *proposal, const char *directory)
{
    DIR *entries = opendir(directory);
    bool found = false;
    for (const struct dirent *entry; entries != NULL && !found && (entry = readdir(entries));) {
        FREEING char *const path = format_text("%s/%s", directory, entry->d_name);
        found = path_is_secret(proposal, path);
    }
    if (entries != NULL)
        closedir(entries);
    return found;
}

bool path_is_trusted(const struct proposal *proposal, const char *path)
{
    return matches(trusted, with_tilde(proposal, path), FNM_LEADING_DIR);
}

const char *cache_holding(const struct proposal *proposal, const char *path)
{
    if (!matches(caches, with_tilde(proposal, path), FNM_LEADING_DIR))
        return NULL;
    char *cache = arena_format(proposal->arena, "%s", path);
    while (!matches(caches, with_tilde(proposal, cache), 0))
        *strrchr(cache, '/') = '\0';
    return cache;
}
