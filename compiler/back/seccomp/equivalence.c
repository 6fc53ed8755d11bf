/*
 * This file proves seccomp programs equal, case by case. A case is a range of architectures and of
 * call numbers, over which every test of those two words has one outcome. Within it, each program
 * becomes a decision diagram over the bits of the other words.
 */
#include <sys/param.h>

#include "compiler/back/seccomp/diagram.h"
#include "compiler/back/seccomp/filter_plan.h"

/* The accumulator always holds one word of the input, with some bits masked off. */
struct accumulator {
    uint32_t offset;
    uint32_t mask;
};

struct visit {
    uint64_t walk; /* the one that made it */
    struct accumulator accumulator;
    diagram result;
};

struct range {
    uint32_t low;
    uint32_t high;
};

struct prover {
    struct arena memory; /* of `all` */
    struct diagrams *all;
    bool has_bits;     /* `all` holds more than leaves */
    struct range arch; /* the case. A test that would split it lowers `high` */
    struct range number;
    seccomp_program program;
    uint64_t walk;        /* counts the walks through a program */
    struct visit *visits; /* the latest at each instruction */
    bool invalid;
};

/* A word's high bits come before its low ones. */
static uint32_t bit_number(uint32_t offset, uint32_t bit)
{
    return offset * 8 + 31 - bit;
}

/* Decides an ordering test for the lowest value, and ends the range before the outcome changes. */
static bool holds_in_range(struct range *range, const struct sock_filter *jump)
{
    const uint16_t test = BPF_OP(jump->code);
    const uint32_t operand = jump->k;
    if (range->low > operand)
        return test != BPF_JEQ;
    const uint32_t last = range->low < operand ? operand - 1 : operand;
    if (last < range->high)
        range->high = last;
    return range->low == operand && test != BPF_JGT;
}

static bool is_ordering(const struct sock_filter *instruction)
{
    return instruction->code == (BPF_JMP | BPF_JEQ | BPF_K) ||
           instruction->code == (BPF_JMP | BPF_JGE | BPF_K) ||
           instruction->code == (BPF_JMP | BPF_JGT | BPF_K);
}

/* NULL for a word that the case says nothing about. */
static struct range *range_of(struct prover *prover, struct accumulator accumulator)
{
    if (accumulator.mask == 0)
        return NULL;
    if (accumulator.offset == offsetof(struct seccomp_data, nr))
        return &prover->number;
    return accumulator.offset == offsetof(struct seccomp_data, arch) ? &prover->arch : NULL;
}

/* Takes the jumps that the case decides, and returns the first instruction that is not one. */
static size_t skip_decided(struct prover *prover, size_t at, struct accumulator accumulator)
{
    struct range *range = accumulator.mask == UINT32_MAX ? range_of(prover, accumulator) : NULL;
    const seccomp_program program = prover->program;
    while (range != NULL && at < program.count && is_ordering(&program.items[at])) {
        const struct sock_filter *jump = &program.items[at];
        at += 1U + (holds_in_range(range, jump) ? jump->jt : jump->jf);
    }
    return at;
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
        if (range_of(prover, accumulator) != NULL) /* a range says nothing about single bits */
            break;
        prover->has_bits = true;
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
    at = skip_decided(prover, at, accumulator);
    if (at >= prover->program.count) {
        prover->invalid = true;
        return DIAGRAM_FALSE;
    }
    if (BPF_CLASS(prover->program.items[at].code) == BPF_LD)
        accumulator = (struct accumulator){0};

    struct visit *visit = &prover->visits[at];
    if (visit->walk != prover->walk || visit->accumulator.offset != accumulator.offset ||
        visit->accumulator.mask != accumulator.mask)
        *visit = (struct visit){prover->walk, accumulator, step(prover, at, accumulator)};
    return visit->result;
}

static diagram meaning(struct prover *prover, seccomp_program program)
{
    prover->program = program;
    prover->walk++;
    return follow(prover, 0, (struct accumulator){0});
}

/* No case needs another's diagrams, and a small table stays in the processor's cache. */
static void start_afresh(struct prover *prover)
{
    arena_free(&prover->memory);
    prover->all = diagrams_new(&prover->memory, SECCOMP_RET_ALLOW);
    prover->has_bits = false;
}

static bool agree_in_case(struct prover *prover, seccomp_program program, seccomp_stack stack)
{
    if (prover->has_bits)
        start_afresh(prover);
    diagram stacked = DIAGRAM_FALSE;
    for (size_t i = stack.count; i-- > 0;) {
        const diagram layer = meaning(prover, stack.items[i]);
        stacked = diagram_choose(prover->all, layer, layer, stacked);
    }
    return meaning(prover, program) == stacked && !prover->invalid;
}

/* Moves on to the values after the range. Returns false if there are none. */
static bool advance(struct range *range)
{
    const bool more = range->high < UINT32_MAX;
    *range = (struct range){range->high + 1, UINT32_MAX};
    return more;
}

/* What holds for a range of architectures still holds when a later number shortens that range. */
static bool agree_in_all_cases(struct prover *prover, seccomp_program program, seccomp_stack stack)
{
    prover->arch = prover->number = (struct range){0, UINT32_MAX};
    do {
        if (!agree_in_case(prover, program, stack))
            return false;
    } while (advance(&prover->number) || advance(&prover->arch));
    return true;
}

bool filter_equivalent(seccomp_program program, seccomp_stack stack)
{
    size_t longest = program.count;
    FOR_EACH(layer, stack)
        longest = MAX(longest, layer->count);
    struct arena arena = {0};
    struct prover prover = {.visits = arena_alloc(&arena, longest, sizeof(struct visit))};
    start_afresh(&prover);
    const bool same = agree_in_all_cases(&prover, program, stack);
    arena_free(&prover.memory);
    arena_free(&arena);
    return same;
}
