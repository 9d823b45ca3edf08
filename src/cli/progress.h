/* A bar on stderr for reads that take long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Shows nothing for the first moments, and wipes the bar when all is done. */
void progress_show(uint64_t done, uint64_t all);
