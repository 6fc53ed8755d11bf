/*
 * Finds the two programs that services are started from. They are looked for relative to the real
 * path of `ambit-run`, never through a variable or an option, and are opened once: what is checked
 * here is the file that is later executed.
 *
 * `ambit-run` also carries `ambit-services` as data, for where that is not installed or may not be
 * run: in an image that holds one file, or in a sandbox whose policy names only `ambit-run`. The
 * core runs it only by dropping its privilege and executing `ambit-run` anew under the name
 * `ambit-services`. Started so with privilege, it refuses to serve.
 */
#include <elf.h>
#include <limits.h>
#include <sys/mman.h>

#include "enforcer/core/core.h"

enum {
    HEAD_SIZE = 4096, /* of a program; the linker puts the build's id there */
    BUILD_ID_SIZE = 20
};

/*
 * The build gives the assembler the folder in which these two files lie. Unless their names are
 * hidden, the linker for aarch64 gives both the same address.
 */
__attribute__((visibility("hidden"))) extern const uint8_t embedded_services[],
    embedded_gate_head[];
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "embedded_services: .incbin \"services.stripped\"\n"
        "embedded_gate_head: .incbin \"ambit-gate\", 0, 4096\n"
        ".popsection");

/* The core and its services exchange structures, so they must come from one build. */
static bool is_same_build(int file, const uint8_t *expected_head)
{
    static const char note[] = "\3\0\0\0GNU"; /* the type and the owner of a build-id note */
    char head[HEAD_SIZE] = "";
    const void *id = memmem(expected_head, HEAD_SIZE, note, sizeof(note));
    must(pread(file, head, sizeof(head), 0), "read a program of Ambit's");
    return id != NULL && memmem(head, sizeof(head), id, sizeof(note) + BUILD_ID_SIZE) != NULL;
}

/* Returns -1 if the program is in neither of its places, or is shut to this user. */
static int open_program(const struct run *run, const char *name, const uint8_t *expected_head)
{
    const char *own = run->launch.program;
    const int length = (int)(strrchr(own, '/') - own);
    const bool in_bin = length >= 4 && strncmp(own + length - 4, "/bin", 4) == 0;
    FREEING char *const installed = format_text("%.*s/../libexec/ambit/%s", length, own, name);
    FREEING char *const beside = format_text("%.*s/%s", length, own, name);
    const char *path = in_bin && access(installed, F_OK) == 0 ? installed : beside;
    /* Only the one in use is protected from workloads, so one may have made the other. */
    if (path == installed && access(beside, F_OK) == 0)
        fail("both %s and %s exist; remove the one that you did not install", installed, beside);
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && (errno == ENOENT || errno == EACCES))
        return -1;
    struct stat theirs;
    struct stat ours;
    if (file < 0 || fstat(file, &theirs) < 0 || fstat(run->own_program, &ours) < 0)
        fail("cannot open %s: %m", path);
    if (theirs.st_uid != 0 && theirs.st_uid != ours.st_uid)
        fail("%s belongs to user %u, who does not own ambit-run; install the two together", path,
             theirs.st_uid);
    if (theirs.st_mode & S_IWOTH & ~ours.st_mode)
        fail("every user may change %s; take that right away with chmod o-w", path);
    if (!is_same_build(file, expected_head))
        fail("%s is not from the same build as ambit-run; install the two together", path);
    return file;
}

void programs_find(struct run *run)
{
    static char path[PATH_MAX];
    must(readlink("/proc/self/exe", path, sizeof(path) - 1), "find ambit-run's own directory");
    run->launch.program = path;
    run->services_program = open_program(run, SERVICES_PROGRAM, embedded_services);
}

void programs_find_gate(struct run *run)
{
    const int gate = open_program(run, GATE_PROGRAM, embedded_gate_head);
    if (gate < 0 || syscall(SYS_faccessat2, gate, "", X_OK, AT_EMPTY_PATH) < 0)
        fail("network rules need " GATE_PROGRAM ": %m; install it beside %s", run->launch.program);
    run->launch.descriptors[SLOT_GATE_PROGRAM] = gate;
}

/* Does what the kernel does for a static, position-independent program. Returns its address. */
static uint8_t *map_segments(const Elf64_Ehdr *header)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(embedded_services + header->e_phoff);
    size_t size = 0;
    for (const Elf64_Phdr *part = segments; part < segments + header->e_phnum; part++)
        size = part->p_type == PT_LOAD ? part->p_vaddr + part->p_memsz : size;
    uint8_t *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(base == MAP_FAILED ? -1 : 0, "load " SERVICES_PROGRAM);
    for (const Elf64_Phdr *part = segments; part < segments + header->e_phnum; part++) {
        const size_t slack = part->p_vaddr % (size_t)getpagesize();
        if (part->p_type != PT_LOAD)
            continue;
        memcpy(base + part->p_vaddr, embedded_services + part->p_offset, part->p_filesz);
        if (!(part->p_flags & PF_W))
            must(mprotect(base + part->p_vaddr - slack, part->p_memsz + slack,
                          PROT_READ | (part->p_flags & PF_X ? PROT_EXEC : 0)),
                 "load " SERVICES_PROGRAM);
    }
    return base;
}

/* The program starts on this one's first stack: `argc`, `argv`, the variables, and the vector. */
void programs_enter_embedded(char **argv)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)embedded_services;
    const uintptr_t base = (uintptr_t)map_segments(header);
    char **end = environ;
    while (*end != NULL)
        end++;
    for (Elf64_auxv_t *entry = (Elf64_auxv_t *)(end + 1); entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_PHDR)
            entry->a_un.a_val = base + header->e_phoff;
        else if (entry->a_type == AT_PHNUM)
            entry->a_un.a_val = header->e_phnum;
    const uintptr_t start = base + header->e_entry;
#if defined(__x86_64__)
    __asm__ volatile("mov %0, %%rsp; xor %%edx, %%edx; jmp *%1" ::"r"(argv - 1), "r"(start)
                     : "rdx", "memory");
#elif defined(__aarch64__)
    __asm__ volatile("mov x16, %1; mov sp, %0; mov x0, #0; br x16" ::"r"(argv - 1), "r"(start)
                     : "x0", "x16", "memory");
#endif
    __builtin_unreachable();
}
