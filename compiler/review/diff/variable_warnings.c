/* This file lists the variables of loaders, proxies and package indexes. */
#include "compiler/review/diff/variable_warnings.h"

#include <fnmatch.h>
#include <string.h>

#include "compiler/base/text.h"

/* Patterns in upper case, with spaces between them. Many programs take either case. */
static const struct {
    const char *names;
    const char *warning;
} groups[] = {
    {"LD_* GLIBC_TUNABLES GCONV_PATH OPENSSL_CONF OPENSSL_ENGINES OPENSSL_MODULES BASH_ENV ENV "
     "ZDOTDIR PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE NODE_OPTIONS NODE_PATH PERL5LIB "
     "PERLLIB PERL5OPT RUBYLIB RUBYOPT GEM_PATH GEM_HOME CLASSPATH JAVA_TOOL_OPTIONS "
     "JDK_JAVA_OPTIONS _JAVA_OPTIONS DOTNET_STARTUP_HOOKS LUA_INIT LUA_PATH LUA_CPATH "
     "RUSTC_WRAPPER GOFLAGS GIT_EXEC_PATH GIT_SSH GIT_SSH_COMMAND GIT_CONFIG*",
     "it decides which code programs load"},
    {"PIP_*INDEX* PIP_FIND_LINKS PIP_TRUSTED_HOST PIP_CONFIG_FILE UV_*INDEX* UV_FIND_LINKS "
     "UV_CONFIG_FILE UV_*_MIRROR POETRY_REPOSITORIES_* PIPENV_PYPI_MIRROR CONDA_*CHANNEL* CONDARC "
     "NPM_CONFIG_*REGISTRY NPM_CONFIG_USERCONFIG NPM_CONFIG_GLOBALCONFIG YARN_*REGISTRY* "
     "BUN_CONFIG_REGISTRY COREPACK_NPM_REGISTRY GOPROXY GONOPROXY GOSUMDB GONOSUMDB GOPRIVATE "
     "GOINSECURE CARGO_REGISTRIES_* CARGO_REGISTRY_* RUSTUP_DIST_SERVER RUSTUP_UPDATE_ROOT "
     "BUNDLE_MIRROR__* RUBYGEMS_HOST MAVEN_ARGS MAVEN_OPTS MVNW_REPOURL HF_ENDPOINT",
     "it decides where packages come from"},
    {"*_PROXY *_PROXY_COMMAND", "it decides which proxy gets the traffic"},
    {"SSL_CERT_FILE SSL_CERT_DIR *_CA_BUNDLE NODE_EXTRA_CA_CERTS NODE_TLS_REJECT_UNAUTHORIZED "
     "GIT_SSL_* PIP_CERT NPM_CONFIG_CAFILE NPM_CONFIG_STRICT_SSL CARGO_HTTP_CAINFO",
     "it decides which servers and proxies are trusted"},
};

const char *variable_warning(struct arena *arena, const char *name)
{
    const char *upper = upper_case(arena, name);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        char *rest = arena_format(arena, "%s", groups[i].names);
        for (const char *pattern; (pattern = strsep(&rest, " ")) != NULL;)
            if (fnmatch(pattern, upper, 0) == 0)
                return groups[i].warning;
    }
    return NULL;
}
