/* The names that a JIT runtime writes to /tmp/perf-PID.map, as "START SIZE NAME" lines. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_map;

struct perf_map *perf_map_create(void);
void perf_map_destroy(struct perf_map *map);

/* Reads what was appended, or all again if the file was rewritten. Damaged lines are skipped, and
 * a long file takes several calls. True if anything changed. */
bool perf_map_update(struct perf_map *map, int fd);
/* Whether names were left out because the file, or the memory for them, is past its limit. */
bool perf_map_overflowed(const struct perf_map *map);

/* NULL if no line covers the address. A line replaces the earlier ones that it overlaps, so nothing
 * is found until the file has been read to its end. */
const char *perf_map_find(struct perf_map *map, uint64_t address);

/* A line has no time. So where new code has replaced old, an event may belong to either, until two
 * checkpoints have passed and every event is later than the line. */
bool perf_map_is_in_doubt(struct perf_map *map, uint64_t address);
/* True if that ends any doubt. */
bool perf_map_checkpoint(struct perf_map *map);
