/* This file disassembles a bundle's seccomp programs. */
#include "compiler/review/show/listings.h"

#include <string.h>

#include "compiler/back/seccomp/filter_plan.h"
#include "compiler/front/syscalls/catalog.h"
#include "enforcer/lib/host/errno_name.h"

enum {
    NUMBER = offsetof(struct seccomp_data, nr),
    ARCH = offsetof(struct seccomp_data, arch),
    ARGUMENTS = offsetof(struct seccomp_data, args),
    LINE_WIDTH = 100
};

static const char *arch_name(enum bundle_arch arch)
{
    return arch == ARCH_X86_64 ? "x86_64" : "aarch64";
}

static void list_action(uint32_t action, FILE *out)
{
    const char *error = errno_name((int)(action & SECCOMP_RET_DATA));
    if (action == SECCOMP_RET_ALLOW)
        (void)fputs("ALLOW", out);
    else if (action == SECCOMP_RET_KILL_PROCESS)
        (void)fputs("KILL_PROCESS", out);
    else if (action == SECCOMP_RET_USER_NOTIF)
        (void)fputs("USER_NOTIF", out);
    else if ((action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO && error != NULL)
        (void)fprintf(out, "ERRNO(%s)", error);
    else
        (void)fprintf(out, "%#x", action);
}

static void list_load(uint32_t offset, FILE *out)
{
    if (offset == NUMBER)
        (void)fputs("load   number", out);
    else if (offset == ARCH)
        (void)fputs("load   arch", out);
    else if (offset >= ARGUMENTS)
        (void)fprintf(out, "load   arg%u.%s", (offset - ARGUMENTS) / 8,
                      offset % 8 ? "high" : "low");
    else
        (void)fprintf(out, "load   [%u]", offset);
}

/* A jump to a `return` shows the action, to spare the reader the trip. */
static void list_target(seccomp_program program, size_t target, FILE *out)
{
    if (target < program.count && program.items[target].code == (BPF_RET | BPF_K))
        list_action(program.items[target].k, out);
    else
        (void)fprintf(out, "%04zu", target);
}

static void list_operand(enum bundle_arch arch, uint32_t loaded, uint32_t operand, FILE *out)
{
    const char *call = loaded == NUMBER ? syscall_name(arch, operand) : NULL;
    if (call != NULL)
        (void)fprintf(out, "%u (%s)", operand, call);
    else if (loaded == ARCH && operand == filter_audit_arch(arch))
        (void)fputs(arch_name(arch), out);
    else
        (void)fprintf(out, operand < CALL_NUMBERS ? "%u" : "%#x", operand);
}

static const char *comparison(uint16_t code)
{
    static const struct {
        uint16_t test;
        const char *sign;
    } signs[] = {{BPF_JEQ, "=="}, {BPF_JGE, ">="}, {BPF_JGT, ">"}, {BPF_JSET, "&"}};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (code == (BPF_JMP | BPF_K | signs[i].test))
            return signs[i].sign;
    return NULL;
}

/* In these programs a comparison is always on the word of the nearest load above it. */
static void list_instruction(enum bundle_arch arch, seccomp_program program, size_t at,
                             uint32_t *loaded, FILE *out)
{
    const struct sock_filter *step = &program.items[at];
    if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
        *loaded = step->k;
        list_load(step->k, out);
    } else if (step->code == (BPF_RET | BPF_K)) {
        (void)fputs("return ", out);
        list_action(step->k, out);
    } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
        (void)fprintf(out, "and    %#x", step->k);
    } else if (step->code == (BPF_JMP | BPF_JA)) {
        (void)fputs("goto   ", out);
        list_target(program, at + 1 + step->k, out);
    } else if (comparison(step->code) != NULL) {
        (void)fprintf(out, "if     %s ", comparison(step->code));
        list_operand(arch, *loaded, step->k, out);
        (void)fputs(" then ", out);
        list_target(program, at + 1 + step->jt, out);
        (void)fputs(" else ", out);
        list_target(program, at + 1 + step->jf, out);
    } else {
        (void)fprintf(out, "code %#x %u %u %#x", step->code, step->jt, step->jf, step->k);
    }
}

static void list_program(enum bundle_arch arch, seccomp_program program, const char *title,
                         FILE *out)
{
    if (program.count == 0)
        return;
    (void)fprintf(out, "# %s (%s, %zu instructions)\n", title, arch_name(arch), program.count);
    uint32_t loaded = NUMBER;
    for (size_t at = 0; at < program.count; at++) {
        (void)fprintf(out, "%04zu  ", at);
        list_instruction(arch, program, at, &loaded, out);
        (void)fputc('\n', out);
    }
    (void)fputc('\n', out);
}

/* Adds a name to a list in a comment. `column` starts at LINE_WIDTH, which begins a new line. */
static void list_name(const char *name, size_t *column, FILE *out)
{
    *column += 1 + strlen(name);
    if (*column > LINE_WIDTH) {
        (void)fputs("\n#  ", out);
        *column = strlen("#   ") + strlen(name);
    }
    (void)fprintf(out, " %s", name);
}

/* What a `syscall` rule means by each group, on either architecture. */
static void list_groups(FILE *out)
{
    for (size_t i = 0; i < syscall_group_count; i++) {
        const struct syscall_group *group = &syscall_groups[i];
        (void)fprintf(out, "# The group %s, for %s:", group->name, group->summary);
        size_t column = LINE_WIDTH;
        for (const char *const *call = group->calls; *call != NULL; call++)
            list_name(*call, &column, out);
        (void)fputc('\n', out);
    }
    (void)fputc('\n', out);
}

/* The program names only the ends of ranges, so the calls within them are spelt out too. */
static void list_calls(const struct bundle *bundle, enum syscall_verdict verdict, const char *title,
                       FILE *out)
{
    (void)fprintf(out, "# %s:", title);
    size_t column = LINE_WIDTH;
    for (size_t i = syscall_group_count; syscall_name_at(i) != NULL; i++) {
        const char *call = syscall_name_at(i);
        if (syscall_number(bundle->arch, call) < 0 ||
            syscall_decide(&bundle->policy, call).verdict != verdict)
            continue;
        list_name(call, &column, out);
    }
    (void)fputc('\n', out);
}

void list_seccomp(const struct bundle *bundle, FILE *out)
{
    const enum bundle_arch arch = bundle->arch;
    list_program(arch, bundle->seccomp, "The allowlist", out);
    list_program(arch, bundle->seccomp_setid, "Added where a writable mount is ID-mapped", out);
    list_program(arch, bundle->seccomp_no_unix, "Added where abstract sockets cannot be scoped",
                 out);
    list_program(arch, bundle->seccomp_watch_exec, "Reports each exec", out);
    list_program(arch, bundle->seccomp_watch_connect, "Reports each connect too, without eBPF",
                 out);
    list_groups(out);
    list_calls(bundle, SYSCALL_ALLOWED, "Allowed", out);
    list_calls(bundle, SYSCALL_CONDITIONAL, "Allowed with some arguments", out);
    list_calls(bundle, SYSCALL_REFUSED, "Refused", out);
}
