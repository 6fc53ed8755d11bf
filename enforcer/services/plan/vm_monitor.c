/*
 * The monitor is QEMU's `microvm`, and the file server is virtiofsd. The guest has two
 * devices beside its console: the files, and one serial port. It has no network device.
 *
 * The sandbox's root may be an image, so both programs are started through the host's own loader,
 * and take their libraries from the host's directory alone.
 */
#include "enforcer/services/plan/vm_monitor.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

#define LOADER KERNEL_DIRECTORY "/ld.so"
#define LIBRARIES KERNEL_DIRECTORY "/lib"
#define QEMU KERNEL_DIRECTORY "/qemu"
#define VIRTIOFSD KERNEL_DIRECTORY "/virtiofsd"
#define OLDER_VIRTIOFSD KERNEL_DIRECTORY "/qemu-virtiofsd" /* the one that came with QEMU 7 */
#define FIRMWARE KERNEL_DIRECTORY "/firmware"

enum {
    BOTH = VM_MONITOR | VM_FILE_SERVER,
    KVM_REQUESTS = 0xae00 /* the second byte of each of its ioctls */
};

/* clang-format off */
#define FIRMWARE_FILE(name) \
    {"QEMU's firmware", "qemu-system-data", {{"/usr/share/qemu/" name, FIRMWARE "/" name}}, \
     VM_MONITOR, false}

static const struct vm_file files[] = {
    {"QEMU", "qemu-system-x86", {{"/usr/bin/qemu-system-x86_64", QEMU}}, VM_MONITOR, true},
    {"virtiofsd", "virtiofsd, or on Debian 12 qemu-system-common",
     {{"/usr/libexec/virtiofsd", VIRTIOFSD}, {"/usr/lib/qemu/virtiofsd", OLDER_VIRTIOFSD}},
     VM_FILE_SERVER, true},
    {"the loader", "libc6", {{"/lib64/ld-linux-x86-64.so.2", LOADER}}, BOTH, true},
    {"QEMU's libraries", "libc6", {{"/usr/lib/x86_64-linux-gnu", LIBRARIES}}, BOTH, true},
    FIRMWARE_FILE("qboot.rom"),
    FIRMWARE_FILE("linuxboot_dma.bin"),
    FIRMWARE_FILE("pvh.bin"), /* for a kernel that is an ELF file */
};

/* Either may be executed once and start threads. Neither can start a process or make a socket. */
#define ALLOW_A_PROGRAM \
    ALLOW(execve), ALLOW_MASKED(clone, 0, CLONE_THREAD, CLONE_THREAD), ALLOW(exit), \
    OLDER(ALLOW(arch_prctl)) ALLOW(set_tid_address), ALLOW(set_robust_list), ALLOW(rseq), \
    ALLOW(rt_sigaction), ALLOW(rt_sigreturn), ALLOW(sched_getaffinity), ALLOW(sched_yield), \
    ALLOW(clock_nanosleep), ALLOW(eventfd2), ALLOW(dup), ALLOW_IF(tgkill, 0, OWN_PID), \
    ALLOW_IF(fcntl, 1, F_SETFL), ALLOW(fstatfs), ALLOW(fchdir), ALLOW(sigaltstack), \
    OLDER(ALLOW(epoll_wait)) ALLOW(epoll_pwait), ALLOW(epoll_create1), ALLOW(epoll_ctl)

static const struct call_rule monitor_calls[] = {
    ALLOW_A_PROGRAM, ALLOW(memfd_create), ALLOW(ftruncate), ALLOW_IF(fcntl, 1, F_ADD_SEALS),
    ALLOW(signalfd4), ALLOW_IF(socketpair, 0, AF_UNIX), ALLOW(getsockname), ALLOW(getpeername),
    ALLOW(getsockopt), ALLOW(shutdown), ALLOW_IF(prctl, 0, PR_SET_TIMERSLACK), ALLOW(membarrier),
    /* For KVM. */
    ALLOW_MASKED(ioctl, 1, 0xff00, KVM_REQUESTS), ALLOW_OPEN(O_CREAT, 0), ALLOW(rt_sigtimedwait),
    ALLOW(rt_sigpending),
};
/* It has no call for extended attributes, so it can give no file a capability. */
static const struct call_rule file_server_calls[] = {
    ALLOW_A_PROGRAM, OLDER(ALLOW(accept)) ALLOW(accept4), ALLOW_IF(unshare, 0, CLONE_FS),
    ALLOW(capget), ALLOW_IF(prctl, 0, PR_SET_NO_NEW_PRIVS), ALLOW_IF(prctl, 0, PR_CAPBSET_READ),
    ALLOW(getgroups), ALLOW(umask), ALLOW(chdir), ALLOW(openat), ALLOW(preadv), ALLOW(pwritev),
    ALLOW(preadv2), ALLOW(pwritev2),
    ALLOW(pwrite64), ALLOW(ftruncate), ALLOW(fallocate), ALLOW(copy_file_range), ALLOW(fsync),
    ALLOW(fdatasync), ALLOW(syncfs), ALLOW(flock), ALLOW(mkdirat), ALLOW(mknodat),
    ALLOW(symlinkat), ALLOW(linkat), ALLOW(unlinkat), ALLOW(renameat), ALLOW(renameat2),
    ALLOW(fchmod), ALLOW(fchmodat), ALLOW(fchownat), ALLOW(utimensat),
    /* vm_file_server_prepare answers these. */
    ALLOW(chroot), ALLOW(capset), ALLOW(setresuid), ALLOW(setresgid), ALLOW(setgroups),
    ALLOW(seccomp),
};
/* clang-format on */

const vm_file_table vm_monitor_files = {files, COUNT_OF(files)};

/* A fixed part for the two programs, and a share for the tables of the guest's pages. */
uint64_t vm_monitor_overhead(uint64_t limit)
{
    return (UINT64_C(128) << 20) + limit / 128;
}

#define ADD(words, ...)                                                                            \
    add_words(words, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

static void add_words(word_list *words, const char *const *more, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *PUSH(*words) = more[i];
}

static word_list through_loader(const char *program)
{
    word_list words = {0};
    ADD(&words, LOADER, "--inhibit-cache", "--library-path", LIBRARIES, program);
    return words;
}

#if defined(__x86_64__)
#define CYCLE_COUNTER() __builtin_ia32_rdtsc()
#else
#define CYCLE_COUNTER() 0 /* no machine is started there */
#endif

/* Returns the counter, and the time in nanoseconds, as they were at one moment. */
static uint64_t read_cycles(int64_t *time)
{
    uint64_t best = UINT64_MAX;
    uint64_t cycles = 0;
    for (int attempt = 0; attempt < 8; attempt++) {
        struct timespec now;
        const uint64_t before = CYCLE_COUNTER();
        must(clock_gettime(CLOCK_MONOTONIC, &now), "read the clock");
        const uint64_t span = CYCLE_COUNTER() - before;
        if (span < best) {
            best = span;
            cycles = before + span / 2;
            *time = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
        }
    }
    return cycles;
}

/* An emulated guest reads the host's cycle counter, but has no steady timer to measure it with. */
static uint64_t cycles_a_millisecond(void)
{
    int64_t began = 0;
    int64_t ended = 1;
    const uint64_t first = read_cycles(&began);
    (void)nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    const uint64_t cycles = read_cycles(&ended) - first;
    return (uint64_t)((double)cycles * 1e6 / (double)(ended - began));
}

/* This is the whole difference between KVM and emulation. It returns options for the kernel. */
static const char *add_accelerator(word_list *words, bool emulates)
{
    if (!emulates) {
        ADD(words, "-accel", "kvm", "-cpu", "host");
        return "";
    }
    /*
     * With a thread for each core, QEMU 7 now and then runs code that the guest's kernel has just
     * patched, and that kernel dies. This processor has no wide vector instructions, which are
     * slow.
     */
    ADD(words, "-accel", "tcg,thread=single,tb-size=32", "-cpu", "Nehalem-v1");
    return format_text("mitigations=off tsc=reliable tsc_early_khz=%" PRIu64,
                       cycles_a_millisecond());
}

struct vm_command vm_monitor_command(const struct vm_settings *settings)
{
    static const char *const environment[] = {"QEMU_MODULE_DIR=" LIBRARIES "/qemu", NULL};
    const uint64_t mebibytes = settings->memory >> 20;
    word_list words = through_loader(QEMU);
    const char *clock = add_accelerator(&words, settings->emulates);
    ADD(&words, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none");
    ADD(&words, "-machine", "microvm,memory-backend=ram,pic=off,pit=off,rtc=on");
    ADD(&words, "-L", FIRMWARE);
    ADD(&words, "-bios", "qboot.rom", "-serial", "stdio");
    ADD(&words, "-smp", format_text("%u", settings->cores), "-m",
        format_text("%" PRIu64 "M", mebibytes));
    ADD(&words, "-object",
        format_text("memory-backend-memfd,id=ram,share=on,size=%" PRIu64 "M", mebibytes));
    ADD(&words, "-global", "virtio-mmio.force-legacy=false");
    ADD(&words, "-chardev", format_text("socket,id=files,fd=%d", settings->files), "-device",
        format_text("vhost-user-fs-device,chardev=files,tag=%s", VM_SHARE));
    ADD(&words, "-chardev", format_text("socket,id=link,fd=%d", settings->link), "-device",
        "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=link,nr=1");
    ADD(&words, "-kernel", VM_KERNEL);
    ADD(&words, "-initrd", format_text("/proc/self/fd/%d", settings->initramfs));
    ADD(&words, "-append",
        format_text("console=ttyS0 loglevel=1 panic=-1 reboot=t cryptomgr.notests %s %s", clock,
                    settings->init),
        NULL);
    return (struct vm_command){words, environment, CALL_SET(monitor_calls)};
}

static bool has_older_file_server(void)
{
    return access(OLDER_VIRTIOFSD, F_OK) == 0;
}

struct vm_command vm_file_server_command(int listener)
{
    static const char *const environment[] = {NULL};
    const bool is_older = has_older_file_server();
    word_list words = through_loader(is_older ? OLDER_VIRTIOFSD : VIRTIOFSD);
    if (is_older)
        ADD(&words, "-o", "source=/,sandbox=chroot,cache=auto,announce_submounts,log_level=err");
    else
        ADD(&words, "--shared-dir=/", "--sandbox=none", "--seccomp=none", "--cache=auto",
            "--announce-submounts", "--inode-file-handles=never", "--log-level=error");
    ADD(&words, format_text("--fd=%d", listener), "--rlimit-nofile=0", NULL);
    return (struct vm_command){words, environment, CALL_SET(file_server_calls)};
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ANSWER(call, error)                                                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))

/*
 * The older virtiofsd expects to start as root and then to confine itself. Here it is confined
 * already, and more narrowly, and has no privilege to give up. So those calls succeed and do
 * nothing, which spares it a user namespace. Every file that it makes is therefore the workload's,
 * whoever asks.
 *
 * The loader asks `access` whether there is an /etc/ld.so.preload, which would be the sandbox's.
 */
void vm_file_server_prepare(const struct file_rules *rules)
{
    struct sock_filter code[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_geteuid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, has_older_file_server() ? SECCOMP_RET_ERRNO : SECCOMP_RET_ALLOW),
        ANSWER(chroot, 0),
        ANSWER(capset, 0),
        ANSWER(setresuid, 0),
        ANSWER(setresgid, 0),
        ANSWER(setgroups, 0),
#ifdef SYS_access
        ANSWER(access, ENOENT),
#endif
        /* Its own filter would kill it for reporting that it has no capability to drop. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 0, 7),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SECCOMP_SET_MODE_FILTER, 0, 5),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 2), /* with no program, it only tests a flag */
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2]) + 4),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    static const char *const read_at_start[] = {"/proc/sys/fs/file-max", "/proc/sys/fs/nr_open",
                                                "/proc/self/mountinfo"};
    for (size_t i = 0; i < COUNT_OF(read_at_start); i++)
        file_rules_allow(rules, read_at_start[i], RIGHT_READ_FILE);
    const struct sock_fprog filter = {COUNT_OF(code), code};
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0), "confine the file server");
}
