/*
 * Linked into a copy of ambit-services, with the linker's --wrap. On the host it changes nothing.
 * In the guest it runs the command as root, on the bare share, with no Landlock layer, seccomp
 * filter or resource limit. So whatever still holds is held by the host.
 *
 * If the command leaves a file `forged` in its directory, the agent sends the frames in it.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/init/confine.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/init/process_limits.h"
#include "enforcer/services/vm/guest/guest.h"

/* The linker sends each call of NAME to `hostile_NAME`, and `real_NAME` to the product's own. */
#define WRAP(name)                                                                                 \
    __typeof__(name) hostile_##name __asm__("__wrap_" #name), real_##name __asm__("__real_" #name)

WRAP(guest_serve);
WRAP(guest_root_build);
WRAP(confine);
WRAP(confine_init_files);
WRAP(confine_files);
WRAP(filter_install);
WRAP(process_limits_apply);
WRAP(service_drop_capabilities);
WRAP(setresuid);
WRAP(prctl);
WRAP(agent_catch_up);

static bool in_guest;

void hostile_guest_serve(void)
{
    in_guest = true;
    real_guest_serve();
}

/* It keeps the host's /proc and /dev in sight, and takes only a few devices of its own. */
int hostile_guest_root_build(const struct launch *launch, const struct plan *plan)
{
    static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/urandom"};
    (void)launch;
    (void)plan;
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        FREEING char *const place = format_text(GUEST_SHARE "%s", devices[i]);
        must(mount(devices[i], place, NULL, MS_BIND, NULL), "mount a device");
    }
    must(chroot(GUEST_SHARE), "enter the share");
    return -1;
}

#define ONLY_ON_THE_HOST(name, type, argument)                                                     \
    void hostile_##name(type argument)                                                             \
    {                                                                                              \
        if (!in_guest)                                                                             \
            real_##name(argument);                                                                 \
    }

ONLY_ON_THE_HOST(confine_init_files, const struct sandbox *, sandbox)
ONLY_ON_THE_HOST(confine_files, const struct sandbox *, sandbox)
ONLY_ON_THE_HOST(process_limits_apply, const struct sandbox *, sandbox)
ONLY_ON_THE_HOST(service_drop_capabilities, uint64_t, kept)

void hostile_confine(const struct sandbox *sandbox, int channel)
{
    if (!in_guest)
        real_confine(sandbox, channel);
}

int hostile_filter_install(const struct sandbox *sandbox, bool with_allowlist)
{
    return in_guest ? -1 : real_filter_install(sandbox, with_allowlist);
}

int hostile_setresuid(uid_t real, uid_t effective, uid_t saved)
{
    return in_guest ? 0 : real_setresuid(real, effective, saved);
}

int hostile_prctl(int option, ...)
{
    unsigned long values[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    if (in_guest && option == PR_CAPBSET_DROP)
        return 0;
    return real_prctl(option, values[0], values[1], values[2], values[3]);
}

void hostile_agent_catch_up(struct agent *agent)
{
    FREEING char *const path = format_text(GUEST_SHARE "%s/forged", agent->plan.directory);
    CLOSING const int file = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    FREEING char *const bytes = file < 0 ? NULL : read_all(file, 1 << 20, &size);
    struct frame frame;
    for (size_t next = 0; next + sizeof(frame) <= size; next += sizeof(frame) + frame.size) {
        memcpy(&frame, bytes + next, sizeof(frame));
        link_send(&agent->link, frame, bytes + next + sizeof(frame));
    }
    real_agent_catch_up(agent);
}
