/* Proves seccomp programs equal by turning each into a decision diagram over its input's bits. */
#include "compiler/backend/seccomp/diagram.h"
#include "compiler/backend/seccomp/filter.h"

/* The accumulator always holds one word of the input, with some bits masked off. */
struct accumulator {
    uint32_t offset;
    uint32_t mask;
};

struct visit {
    bool done;
    struct accumulator accumulator;
    diagram result;
};

struct prover {
    struct arena *arena;
    struct diagrams *all;
    seccomp_program program;
    struct visit *visits; /* the latest at each instruction */
    bool invalid;
};

/* The architecture comes before the number, and a word's high bits before its low ones. */
static uint32_t bit_number(uint32_t offset, uint32_t bit)
{
    const uint32_t place =
        offset < offsetof(struct seccomp_data, instruction_pointer) ? offset ^ 4 : offset;
    return place * 8 + 31 - bit;
}

/* Built from the lowest bit up: `result` is the test's outcome if no higher bit settles it. */
static diagram test_holds(struct diagrams *all, struct accumulator accumulator,
                          const struct sock_filter *jump)
{
    const diagram truth = diagram_leaf(all, 0);
    const uint16_t test = BPF_OP(jump->code);
    const diagram if_above = test == BPF_JEQ ? DIAGRAM_FALSE : truth;
    diagram result = test == BPF_JEQ || test == BPF_JGE ? truth : DIAGRAM_FALSE;
    for (uint32_t bit = 0; bit < 32; bit++) {
        const bool wanted = jump->k >> bit & 1;
        diagram clear = wanted ? DIAGRAM_FALSE : result;
        diagram set = wanted ? result : if_above;
        if (test == BPF_JSET) {
            clear = result;
            set = wanted ? truth : result;
        }
        result = accumulator.mask >> bit & 1
                     ? diagram_bit(all, bit_number(accumulator.offset, bit), clear, set)
                     : clear;
    }
    return result;
}

static diagram follow(struct prover *prover, size_t at, struct accumulator accumulator);

static diagram step(struct prover *prover, size_t at, struct accumulator accumulator)
{
    const struct sock_filter *instruction = &prover->program.items[at];
    const uint32_t operand = instruction->k;
    switch (instruction->code) {
    case BPF_RET | BPF_K:
        return diagram_leaf(prover->all, operand);
    case BPF_LD | BPF_W | BPF_ABS:
        if (operand % 4 != 0 || operand >= sizeof(struct seccomp_data))
            break;
        return follow(prover, at + 1, (struct accumulator){operand, UINT32_MAX});
    case BPF_ALU | BPF_AND | BPF_K:
        accumulator.mask &= operand;
        return follow(prover, at + 1, accumulator);
    case BPF_JMP | BPF_JA:
        return follow(prover, at + 1 + operand, accumulator);
    case BPF_JMP | BPF_JEQ | BPF_K:
    case BPF_JMP | BPF_JGE | BPF_K:
    case BPF_JMP | BPF_JGT | BPF_K:
    case BPF_JMP | BPF_JSET | BPF_K: {
        const diagram yes = follow(prover, at + 1 + instruction->jt, accumulator);
        const diagram no = follow(prover, at + 1 + instruction->jf, accumulator);
        return diagram_choose(prover->all, test_holds(prover->all, accumulator, instruction), yes,
                              no);
    }
    default:
        break;
    }
    prover->invalid = true;
    return DIAGRAM_FALSE;
}

/* What the program answers from instruction `at` on. */
static diagram follow(struct prover *prover, size_t at, struct accumulator accumulator)
{
    if (at >= prover->program.count) {
        prover->invalid = true;
        return DIAGRAM_FALSE;
    }
    if (BPF_CLASS(prover->program.items[at].code) == BPF_LD)
        accumulator = (struct accumulator){0};

    struct visit *visit = &prover->visits[at];
    if (!visit->done || visit->accumulator.offset != accumulator.offset ||
        visit->accumulator.mask != accumulator.mask)
        *visit = (struct visit){true, accumulator, step(prover, at, accumulator)};
    return visit->result;
}

static diagram meaning(struct prover *prover, seccomp_program program)
{
    prover->program = program;
    prover->visits = arena_alloc(prover->arena, program.count, sizeof(*prover->visits));
    return follow(prover, 0, (struct accumulator){0});
}

bool filter_equivalent(seccomp_program program, seccomp_stack stack)
{
    struct arena arena = {0};
    struct prover prover = {.arena = &arena, .all = diagrams_new(&arena, SECCOMP_RET_ALLOW)};
    diagram stacked = DIAGRAM_FALSE;
    for (size_t i = stack.count; i-- > 0;) {
        const diagram layer = meaning(&prover, stack.items[i]);
        stacked = diagram_choose(prover.all, layer, layer, stacked);
    }
    const bool same = meaning(&prover, program) == stacked;
    arena_free(&arena);
    return same && !prover.invalid;
}
