/*
 * This file reads the gate's bundle and settings from the descriptors that it was given. The gate
 * calls it as it starts, without privilege.
 */
#include "enforcer/services/gate/start/start.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/gate_start.h"

enum {
    SETTINGS_MAX = 16 << 20,
    CONNECTIONS_MAX = 16384,
    /* For pipes, lookups, DNS streams and attempts to connect. */
    SPARE_DESCRIPTORS = 512,
};

static char *read_whole(int descriptor, const char *what, size_t limit, size_t *size)
{
    char *bytes = lseek(descriptor, 0, SEEK_SET) == 0 ? read_all(descriptor, limit, size) : NULL;
    if (bytes == NULL)
        fail("cannot read %s: %m", what);
    return bytes;
}

void start_read_bundle(struct gate *gate)
{
    size_t size = 0;
    const char *bytes = read_whole(GATE_FD_BUNDLE, "the bundle", BUNDLE_MAX_SIZE, &size);
    close(GATE_FD_BUNDLE);
    const char *fault = bundle_read((const uint8_t *)bytes, size, &gate->bundle);
    if (fault != NULL)
        fail("cannot use the bundle: %s", fault);
    names_init(&gate->names, &gate->bundle);
    gate->host_meters = meters_of_hosts(&gate->bundle.policy);
    gate->request_meters = meters_of_requests(&gate->bundle.policy);
}

static void set_proxy(struct gate *gate, const char *url)
{
    struct proxy *proxy = allocate(sizeof(*proxy));
    const char *fault = proxy_read_url(url, proxy);
    if (fault != NULL)
        fail("cannot use the URL of --proxy: %s", fault);
    gate->proxy = proxy;
}

static void set_secret(struct gate *gate, const char *pair)
{
    char *value = format_text("%s", pair);
    const char *variable = strsep(&value, "=");
    if (value == NULL || *value == '\0')
        fail("the settings hold a secret without a value");
    *PUSH(gate->secrets) = (struct gate_secret){variable, value, NULL};
}

static void set_stand_in(struct gate *gate, const char *pair)
{
    for (size_t i = 0; i < gate->secrets.count; i++) {
        struct gate_secret *secret = &gate->secrets.items[i];
        const size_t length = strlen(secret->variable);
        if (strncmp(pair, secret->variable, length) == 0 && pair[length] == '=')
            secret->stand_in = format_text("%s", pair + length + 1);
    }
}

static void set_port(struct gate *gate, const char *pair)
{
    char *host = NULL;
    const uint32_t inside = (uint32_t)strtoul(pair, &host, 10);
    *PUSH(gate->ports) =
        (struct port_mapping){inside, (uint32_t)strtoul(host + (*host == '='), NULL, 10)};
}

static void set_certificate(struct gate *gate, const char *text)
{
    gate->certificate = format_text("%s", text);
}

static void set_key(struct gate *gate, const char *text)
{
    gate->key = format_text("%s", text);
}

static void set_trusted(struct gate *gate, const char *text)
{
    gate->trusted = format_text("%s", text);
}

static void set_unrecorded(struct gate *gate, const char *nothing UNUSED)
{
    gate->is_unrecorded = true;
}

static const struct {
    const char *prefix;
    void (*set)(struct gate *gate, const char *value);
} settings[] = {
    {"proxy=", set_proxy},
    {"port=", set_port},
    {"secret=", set_secret},
    {"stand-in=", set_stand_in},
    {"certificate=", set_certificate},
    {"key=", set_key},
    {"trusted=", set_trusted},
    {"unrecorded=", set_unrecorded},
};

static void apply_setting(struct gate *gate, const char *setting)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const size_t length = strlen(settings[i].prefix);
        if (strncmp(setting, settings[i].prefix, length) == 0) {
            settings[i].set(gate, setting + length);
            return;
        }
    }
    fail("the setting `%.*s` is unknown; are ambit-run and ambit-gate of one release?",
         (int)strcspn(setting, "="), setting);
}

void start_read_settings(struct gate *gate)
{
    size_t size = 0;
    char *text = read_whole(GATE_FD_SETTINGS, "the settings", SETTINGS_MAX, &size);
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        apply_setting(gate, text + at);
    explicit_bzero(text, size);
    free(text);
}

void start_raise_descriptor_limit(struct gate *gate, size_t sockets)
{
    struct rlimit limit;
    must(getrlimit(RLIMIT_NOFILE, &limit), "read the limit on descriptors");
    limit.rlim_cur = limit.rlim_max;
    must(setrlimit(RLIMIT_NOFILE, &limit), "raise the limit on descriptors");
    const size_t available = limit.rlim_cur - MIN(sockets, limit.rlim_cur);
    const size_t spare = MIN(SPARE_DESCRIPTORS, available / 2);
    gate->connections_max = MIN((available - spare) / 2, CONNECTIONS_MAX);
}
