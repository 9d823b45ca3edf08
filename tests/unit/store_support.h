/* What the store's tests share: files as bytes, files as records, and seeded busy programs. */
#pragma once

#include "store/reader.h"
#include "store/wire.h"
#include "synthetic.h"

typedef VEC(struct record) record_vec;

struct reading {
	record_vec records;
	char *error, *damage; /* NULL for none */
	uint64_t unknown_entries;
};

/* With the writer's catalog, the ids come out as they went in. */
struct reading read_recording(const char *path, struct catalog *catalog);
void reading_deinit(struct reading *reading);

/* For synthetic_play(), with a record_vec. */
void collect_record(void *records, const struct record *record);
bool same_record(const struct record *a, const struct record *b);

byte_vec load_bytes(const char *path);
void save_bytes(const char *path, const void *bytes, size_t size);

uint64_t seeded_random(uint64_t *seed);
/* Threads that are born, run, wait in every way, are renamed and exit, for about that long. */
void script_busy_threads(struct synthetic *s, uint64_t seed, int thread_count, uint64_t ns);
