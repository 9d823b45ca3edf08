/* The numbered files beside one name, those of earlier runs too, and how many of them stay. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/vec.h"

/* 0 is no limit. */
struct series_limits {
	uint32_t files;
	uint64_t bytes;
};

struct series_file {
	char *name;
	uint64_t number;
	struct stat status; /* tells whether the name still stands for that file */
};

struct series {
	const char *name;
	struct series_limits limits;
	VEC(struct series_file) files; /* the oldest first */
	uint64_t bytes, next_number;
	bool said_full;
};

void series_deinit(struct series *series);

/* 0 unless the entry is NAME.NUMBER. */
uint64_t series_number_of(const char *entry, const char *name);

/* Finds what earlier runs left in the folder, unfinished files too. Returns whether another
 * recorder is writing one now; `own_name`, which may be NULL, is ours. */
bool series_find(struct series *series, int folder, const char *own_name);
/* The caller frees it. */
char *series_next_name(struct series *series);
void series_add(struct series *series, int folder, const char *name);
/* Removes the oldest files that are past a limit, but never the newest. */
void series_prune(struct series *series, int folder);
