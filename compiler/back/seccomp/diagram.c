/*
 * This file builds decision diagrams. Every node is interned, so that equal functions get equal
 * ids.
 */
#include "compiler/back/seccomp/diagram.h"

enum {
    LEAF = INT32_MAX, /* as a bit's number, it sorts after all real ones */
    BUCKETS = 1 << 11,
    REMEMBERED = 1 << 9
};

struct node {
    uint32_t bit;
    diagram sides[2]; /* for a clear and a set bit; a leaf has its value in both */
    diagram next;     /* in the same bucket; 0 ends the chain */
};

struct diagrams {
    struct arena *arena;
    TABLE(struct node) nodes;
    diagram buckets[BUCKETS];
    struct choice {
        diagram condition, yes, no, result;
    } remembered[REMEMBERED];
};

static uint32_t hash(uint32_t first, uint32_t second, uint32_t third)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    return (uint32_t)((((first * odd + second) * odd + third) * odd) >> 40);
}

static diagram intern(struct diagrams *all, uint32_t bit, uint32_t clear, uint32_t set)
{
    diagram *bucket = &all->buckets[hash(bit, clear, set) % BUCKETS];
    for (diagram id = *bucket; id != 0; id = all->nodes.items[id].next) {
        const struct node *node = &all->nodes.items[id];
        if (node->bit == bit && node->sides[0] == clear && node->sides[1] == set)
            return id;
    }
    *APPEND(all->arena, all->nodes) = (struct node){bit, {clear, set}, *bucket};
    *bucket = (diagram)all->nodes.count - 1;
    return *bucket;
}

struct diagrams *diagrams_new(struct arena *arena, uint32_t false_value)
{
    struct diagrams *all = arena_alloc(arena, 1, sizeof(*all));
    all->arena = arena;
    *APPEND(arena, all->nodes) = (struct node){LEAF, {false_value, false_value}, 0};
    return all;
}

diagram diagram_leaf(struct diagrams *all, uint32_t value)
{
    if (value == all->nodes.items[DIAGRAM_FALSE].sides[0])
        return DIAGRAM_FALSE;
    return intern(all, LEAF, value, value);
}

diagram diagram_bit(struct diagrams *all, uint32_t bit, diagram clear, diagram set)
{
    return clear == set ? clear : intern(all, bit, clear, set);
}

/* What is left of a diagram once `bit`, which none of its bits precedes, is known. */
static diagram given(const struct diagrams *all, diagram id, uint32_t bit, size_t value)
{
    return all->nodes.items[id].bit == bit ? all->nodes.items[id].sides[value] : id;
}

static uint32_t earlier_bit(const struct diagrams *all, diagram id, uint32_t bit)
{
    return all->nodes.items[id].bit < bit ? all->nodes.items[id].bit : bit;
}

diagram diagram_choose(struct diagrams *all, diagram condition, diagram yes, diagram no)
{
    if (condition == DIAGRAM_FALSE || yes == no)
        return no;
    if (all->nodes.items[condition].bit == LEAF || (condition == yes && no == DIAGRAM_FALSE))
        return yes;
    struct choice *known = &all->remembered[hash(condition, yes, no) % REMEMBERED];
    if (known->condition == condition && known->yes == yes && known->no == no)
        return known->result;

    const uint32_t bit =
        earlier_bit(all, yes, earlier_bit(all, no, all->nodes.items[condition].bit));
    diagram sides[2];
    for (size_t value = 0; value < 2; value++)
        sides[value] = diagram_choose(all, given(all, condition, bit, value),
                                      given(all, yes, bit, value), given(all, no, bit, value));
    *known = (struct choice){condition, yes, no, diagram_bit(all, bit, sides[0], sides[1])};
    return known->result;
}
