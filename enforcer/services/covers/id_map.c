/* This file is a hash table with linear probing. The planner uses it while it watches covers. */
#include "enforcer/services/covers/id_map.h"

#include <sodium/crypto_shorthash.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

static size_t home_of(const struct id_map *map, uint64_t id)
{
    return (size_t)(id * 0x9e3779b97f4a7c15 >> 32) & (map->size - 1);
}

static struct id_slot *slot_for(const struct id_map *map, uint64_t id)
{
    size_t index = home_of(map, id);
    while (map->slots[index].value != NULL && map->slots[index].id != id)
        index = (index + 1) & (map->size - 1);
    return &map->slots[index];
}

void *id_map_get(const struct id_map *map, uint64_t id)
{
    return map->size == 0 ? NULL : slot_for(map, id)->value;
}

void id_map_put(struct id_map *map, uint64_t id, void *value)
{
    if (2 * map->count >= map->size) {
        const struct id_map old = *map;
        map->size = old.size == 0 ? 64 : 2 * old.size;
        map->slots = allocate(map->size * sizeof(*map->slots));
        for (size_t i = 0; i < old.size; i++)
            if (old.slots[i].value != NULL)
                *slot_for(map, old.slots[i].id) = old.slots[i];
        free(old.slots);
    }
    struct id_slot *slot = slot_for(map, id);
    map->count += slot->value == NULL;
    *slot = (struct id_slot){id, value};
}

/* The slots that follow are placed anew, since the free one would end a search for them. */
void id_map_remove(struct id_map *map, uint64_t id)
{
    if (id_map_get(map, id) == NULL)
        return;
    size_t index = (size_t)(slot_for(map, id) - map->slots);
    map->slots[index].value = NULL;
    map->count--;
    while (map->slots[index = (index + 1) & (map->size - 1)].value != NULL) {
        const struct id_slot moved = map->slots[index];
        map->slots[index].value = NULL;
        *slot_for(map, moved.id) = moved;
    }
}

uint64_t id_of_name(uint64_t scope, const char *name, size_t length)
{
    static uint64_t secret[2];
    static bool is_drawn;
    if (!is_drawn)
        must(getrandom(secret, sizeof(secret), 0), "draw a random key");
    is_drawn = true;
    const uint64_t key[] = {secret[0] ^ scope, secret[1]};
    uint64_t id = 0;
    crypto_shorthash((uint8_t *)&id, (const uint8_t *)name, length, (const uint8_t *)key);
    return id;
}
