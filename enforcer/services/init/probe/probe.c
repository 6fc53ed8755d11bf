/*
 * This file chooses the probe for a question, and holds the probes of system calls and variables.
 * It runs in place of the command, with exactly the command's rights.
 */
#include "enforcer/services/init/probe/probe.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/services/init/confine.h"
#include "enforcer/services/init/intercept/filter.h"

enum {
    /* The halves of a last argument that no real call has. */
    MARK_LOW = 0x616d6269,
    MARK_HIGH = 0x70726f62,
    LAST_ARGUMENT = offsetof(struct seccomp_data, args[5]),
    STOPPED = 4000 /* an errno that nothing else gives */
};

int probe_refusal(void)
{
    return errno > 0 && errno < PROBE_OTHER_FILE ? errno : PROBE_UNDECIDED;
}

uint64_t probe_number(const char *word, uint64_t most)
{
    char *end = NULL;
    const unsigned long long number = strtoull(word, &end, 10);
    if (*word < '0' || *word > '9' || *end != '\0' || number > most)
        fail("--probe: %s is not a number in range", word);
    return number;
}

/*
 * No marked call is ever carried out. Of two filters that refuse, the later gives the errno; so
 * this one goes in first, and its errno shows that the policy's filter let the call pass.
 */
static void stop_marked_calls(void)
{
    static const struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, LAST_ARGUMENT),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK_LOW, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, LAST_ARGUMENT + sizeof(uint32_t)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK_HIGH, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | STOPPED),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    must(seccomp_install(&(seccomp_program){code, COUNT_OF(code)}, 0), "load the probe's filter");
}

static int probe_syscall(const struct sandbox *sandbox, char *const *operands)
{
    (void)sandbox;
    const long number = (long)probe_number(operands[0], UINT16_MAX);
    if (syscall(number, 0L, 0L, 0L, 0L, 0L, (long)MARK_HIGH << 32 | MARK_LOW) != -1)
        return PROBE_UNDECIDED;
    return errno == STOPPED ? PROBE_ALLOWED : probe_refusal();
}

static int probe_variable(const struct sandbox *sandbox, char *const *operands)
{
    FREEING char *const wanted = format_text("%s=%s", operands[0], operands[1]);
    for (const char *const *entry = sandbox->plan->environment; *entry != NULL; entry++)
        if (strcmp(*entry, wanted) == 0)
            return PROBE_ALLOWED;
    return ENOENT;
}

static const struct probe {
    const char *name;
    size_t operands; /* at least */
    int (*ask)(const struct sandbox *sandbox, char *const *operands);
} probes[] = {
    {"read", 3, probe_read},     {"write", 3, probe_write},     {"device", 3, probe_device},
    {"socket", 3, probe_socket}, {"scratch", 3, probe_scratch}, {"load", 1, probe_load},
    {"run", 1, probe_run},       {"tcp", 2, probe_tcp},         {"udp", 2, probe_udp},
    {"env", 2, probe_variable},  {"syscall", 1, probe_syscall},
};

static const struct probe *find_probe(char *const *question)
{
    size_t count = 0;
    while (question[count + 1] != NULL)
        count++;
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        if (strcmp(probes[i].name, question[0]) == 0 && count >= probes[i].operands)
            return &probes[i];
    fail("--probe: `%s` with %zu operands is no question; use `ambit test --live`", question[0],
         count);
}

void probe_answer(const struct sandbox *sandbox, char *const *question, int channel)
{
    const struct probe *probe = find_probe(question);
    if (probe->ask == probe_syscall)
        stop_marked_calls();
    confine(sandbox, channel);
    const long status = probe->ask(sandbox, question + 1);
    syscall(SYS_exit_group, status, 0L, 0L, 0L, 0L, 0L); /* the mark may still be in a register */
    abort();
}
