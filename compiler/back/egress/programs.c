/*
 * This file copies the programs out of the built-in ELF objects, and describes the maps that they
 * use.
 */
#include <bpf/libbpf.h>

#include "compiler/back/egress/egress_table.h"
#include "compiler/base/text.h"

extern const uint8_t gated_object[], direct_object[];
extern const uint64_t gated_object_size, direct_object_size;

static void add_maps(struct arena *arena, struct bundle *bundle, uint32_t entries, bool direct)
{
    const struct {
        const char *name;
        struct ebpf_map map;
    } maps[] = {
        [SLOT_TABLE] = {"ambit_table",
                        {0, MAP_TABLE, BPF_MAP_TYPE_LPM_TRIE, sizeof(struct table_key),
                         sizeof(struct table_value), entries,
                         BPF_F_NO_PREALLOC | BPF_F_RDONLY_PROG}},
        [SLOT_REFUSALS] = {"ambit_refusals",
                           {0, MAP_REFUSALS, BPF_MAP_TYPE_RINGBUF, 0, 0, REFUSAL_RING_SIZE, 0}},
        [SLOT_LOST] = {"ambit_lost",
                       {0, MAP_LOST, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), sizeof(uint64_t), 1,
                        BPF_F_MMAPABLE}},
        [SLOT_LISTENERS] = {"ambit_listeners",
                            {0, MAP_LISTENERS, BPF_MAP_TYPE_SOCKMAP, sizeof(uint32_t),
                             sizeof(uint32_t), 2, 0}},
    };
    for (size_t i = 0; i < (direct ? SLOT_LISTENERS : COUNT_OF(maps)); i++) {
        struct ebpf_map map = maps[i].map;
        map.name = texts_add(arena, &bundle->policy, maps[i].name);
        *APPEND(arena, bundle->ebpf_maps) = map;
    }
}

/*
 * Turns each load of a marked constant into a load of the map with that index. A 64-bit load takes
 * two instructions: the first has the index, and the second MAP_MARK.
 */
static void name_maps(struct bpf_insn *code, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++) {
        if (code[i].code == (BPF_LD | BPF_DW) && code[i + 1].imm == MAP_MARK) {
            code[i].src_reg = BPF_PSEUDO_MAP_IDX;
            code[i + 1].imm = 0;
        }
    }
}

/* The licence stays empty: the programs call no helper that asks for one. */
static void add_program(struct arena *arena, struct bundle *bundle,
                        const struct bpf_program *source)
{
    const struct ebpf_program program = {
        .name = texts_add(arena, &bundle->policy, bpf_program__name(source)),
        .type = bpf_program__type(source),
        .attach_type = bpf_program__expected_attach_type(source),
        .first = (uint32_t)bundle->ebpf_code.count,
        .count = (uint32_t)bpf_program__insn_cnt(source),
    };
    *APPEND(arena, bundle->ebpf_programs) = program;
    for (size_t i = 0; i < program.count; i++)
        *APPEND(arena, bundle->ebpf_code) = bpf_program__insns(source)[i];
}

const char *egress_add_programs(struct arena *arena, struct bundle *bundle, size_t entries)
{
    const bool direct = policy_setting(&bundle->policy, SETTING_NETWORK_DIRECT) != NULL;
    add_maps(arena, bundle, (uint32_t)entries, direct);

    struct bpf_object *object = direct
                                    ? bpf_object__open_mem(direct_object, direct_object_size, NULL)
                                    : bpf_object__open_mem(gated_object, gated_object_size, NULL);
    if (object == NULL)
        return "libbpf could not read the built-in eBPF programs";
    struct bpf_program *program = NULL;
    while ((program = bpf_object__next_program(object, program)) != NULL)
        add_program(arena, bundle, program);
    bpf_object__close(object);
    name_maps((struct bpf_insn *)bundle->ebpf_code.items, bundle->ebpf_code.count);
    return NULL;
}
