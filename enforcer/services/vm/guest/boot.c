/*
 * This file is where the guest's first process begins. It loads the kernel's modules, mounts the
 * host's files, opens the link, and reads what the host has put in the first root. Until the link
 * is open, a failure goes to the console, which the host shows.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/landlock.h>
#include <linux/random.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/transfer.h"
#include "enforcer/services/plan/vm_monitor.h"
#include "enforcer/services/vm/guest/guest.h"

enum {
    MODULE_IS_COMPRESSED = 4, /* MODULE_INIT_COMPRESSED_FILE, which older headers lack */
    PORT_PATIENCE_MS = 30000,
    TIMER_RATE = 1 << 28, /* QEMU's 62.5 MHz, as the kernel scales it */
    LEAST_TIMER_RATE = TIMER_RATE / 50
};

/* QEMU exits when its guest restarts. */
static void power_off(void)
{
    (void)tcdrain(STDERR_FILENO);
    (void)reboot(RB_AUTOBOOT);
}

static void mount_at(const char *source, const char *path, const char *type)
{
    (void)mkdir(path, 0755);
    if (mount(source, path, type, MS_NOSUID, NULL) < 0)
        fail("cannot mount %s in the guest: %m%s", type,
             errno == ENODEV ? "; choose a kernel that has it" : "");
}

/*
 * An emulated kernel measures its only timer for 100 ms. If the host pauses QEMU for that long just
 * then, the rate comes out near zero, and the kernel turns the timer off or makes it far too fast.
 * Without a timer, anything that sleeps hangs, so this leaves it to the host to end the guest.
 */
static void check_timer(void)
{
    const uint64_t rate = read_number_at(AT_FDCWD, "/proc/timer_list", " mult:");
    if (rate == 0 || rate >= LEAST_TIMER_RATE)
        return;
    notice(GUEST_HAS_NO_TIMER);
    for (;;)
        pause();
}

/* ENOENT says that it needs another, which kernels do not all put in the same order. */
static void load_module(const char *path, bool may_wait)
{
    const bool is_plain = strcmp(strrchr(path, '.'), ".ko") == 0;
    CLOSING const int file = must(open(path, O_RDONLY | O_CLOEXEC), "open a module");
    if (syscall(SYS_finit_module, file, "", is_plain ? 0 : MODULE_IS_COMPRESSED) == 0 ||
        errno == EEXIST)
        must(unlink(path), "remove a module");
    else if (errno != ENOENT || !may_wait)
        fail("cannot load %s in the guest: %m%s", path,
             is_plain ? "" : "; this kernel may need its modules unpacked");
}

static void load_modules(void)
{
    size_t before = SIZE_MAX;
    for (glob_t left; glob(GUEST_MODULES "/*", 0, NULL, &left) == 0; globfree(&left)) {
        for (size_t i = 0; i < left.gl_pathc; i++)
            load_module(left.gl_pathv[i], left.gl_pathc < before);
        before = left.gl_pathc;
    }
}

/* The port appears, and is then connected, a moment after its driver is loaded. */
static int open_port(void)
{
    struct pollfd port = {-1, POLLOUT, 0};
    for (const int64_t end = now_ms() + PORT_PATIENCE_MS; now_ms() < end; (void)poll(NULL, 0, 1)) {
        glob_t found = {0};
        if (port.fd < 0 && glob("/dev/vport*p1", 0, NULL, &found) == 0)
            port.fd = open(found.gl_pathv[0], O_RDWR | O_NONBLOCK | O_CLOEXEC);
        globfree(&found);
        if (poll(&port, 1, 0) == 1 && port.revents == POLLOUT)
            return port.fd;
    }
    fail("the guest finds no serial port; choose a kernel that has virtio_console");
}

static char *read_given(const char *name, size_t *size)
{
    CLOSING const int file = open(name, O_RDONLY | O_CLOEXEC);
    char *bytes = file < 0 ? NULL : read_all(file, SIZE_MAX / 2, size);
    if (bytes == NULL)
        fail("cannot read the guest's %s: %m", name);
    return bytes;
}

static struct options read_options(void)
{
    size_t size = 0;
    char *text = read_given(GUEST_WORDS, &size);
    LIST(char *) words = {0};
    for (char *word = text; word < text + size; word += strlen(word) + 1)
        *PUSH(words) = word;
    *PUSH(words) = NULL;
    return options_parse(words.items);
}

/* To its init the guest looks like a rootless launch, whose joiner is the agent. */
static void read_launch(struct agent *agent)
{
    struct launch *launch = &agent->launch;
    const struct guest_start *start = &agent->start;
    size_t size = 0;
    FREEING char *const given = read_given(GUEST_START, &size);
    memcpy(&agent->start, given, sizeof(agent->start));
    *launch = (struct launch){.caller = {0, 0, "root"},
                              .workload = {start->uid, start->gid, start->user},
                              .gated = start->gated,
                              .writes_as_another = start->writes_as_another,
                              .landlock_abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0,
                                                           LANDLOCK_CREATE_RULESET_VERSION),
                              .signal_mask = start->blocked,
                              .home = start->home,
                              .options = read_options()};
    memset(launch->descriptors, -1, sizeof(launch->descriptors));
    if (launch->landlock_abi < ABI_REFER)
        fail("the guest's kernel has no Landlock; choose one with landlock in CONFIG_LSM");
    launch->bytes = (const uint8_t *)read_given(GUEST_BUNDLE, &launch->size);
    const char *fault = bundle_read_from_core(launch->bytes, launch->size, &launch->bundle);
    if (fault != NULL)
        fail("the guest cannot use the bundle: %s", fault);
    char *plan = read_given(GUEST_PLAN, &size);
    agent->plan = transfer_unpack_plan(plan, size, launch);
}

/* A new machine has nothing else to draw random numbers from. */
static void seed_random_numbers(const struct guest_start *start)
{
    struct {
        int bits;
        int size;
        uint8_t bytes[GUEST_SEED_SIZE];
    } entropy = {8 * GUEST_SEED_SIZE, GUEST_SEED_SIZE, {0}};
    memcpy(entropy.bytes, start->seed, sizeof(entropy.bytes));
    CLOSING const int device = open("/dev/random", O_WRONLY | O_CLOEXEC);
    must(ioctl(device, RNDADDENTROPY, &entropy), "seed the guest's random numbers");
}

void guest_serve(void)
{
    static struct agent agent = {.streams = {-1, -1, -1}, .resolver = -1};
    fail_as("guest", STATUS_FAILURE);
    fail_through(power_off);
    umask(0);
    read_launch(&agent);
    mount_at("dev", "/dev", "devtmpfs");
    mount_at("proc", "/proc", "proc");
    if (agent.start.is_emulated)
        check_timer();
    mount_at("cgroup", "/cgroup", "cgroup2");
    seed_random_numbers(&agent.start);
    load_modules();
    mount_at(VM_SHARE, GUEST_SHARE, "virtiofs");
    must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4 * LINK_MOST_CHANNELS, 4 * LINK_MOST_CHANNELS}),
         "raise the limit on open files");
    guest_network_raise(&agent.launch);
    guest_sandbox_start(&agent);
    must(sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL), "ignore a signal");
    agent.link.descriptor = open_port();
    agent_serve(&agent);
}
