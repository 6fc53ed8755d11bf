/* A hash table from numbers, which must be well mixed already, to pointers that it does not own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_map {
    struct id_slot {
        uint64_t id;
        void *value; /* NULL in a free slot */
    } * slots;
    size_t size; /* 0, or a power of two */
    size_t count;
};

/* Returns NULL if there is none. */
void *id_map_get(const struct id_map *map, uint64_t id);
void id_map_put(struct id_map *map, uint64_t id, void *value);
void id_map_remove(struct id_map *map, uint64_t id);

/* An id for a name within `scope`. It has a random key, so a workload cannot make two collide. */
uint64_t id_of_name(uint64_t scope, const char *name, size_t length);
