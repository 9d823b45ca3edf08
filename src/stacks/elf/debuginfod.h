/* Downloads debug files, only if the user has set DEBUGINFOD_URLS. */
#pragma once

#include <stdint.h>

struct debuginfod;

/* NULL without that variable. All downloads together get budget_ns; 0 means no limit. */
struct debuginfod *debuginfod_create(uint64_t budget_ns);
void debuginfod_destroy(struct debuginfod *debuginfod);

/* A descriptor, or -1. Sets *problem unless the servers merely lack the file. */
int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id, const char **problem);
