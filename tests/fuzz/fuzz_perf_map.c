/* A perf map that arrives in two parts gives the names that it gives when read at once. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "stacks/process/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void append(int fd, const uint8_t *data, size_t size)
{
	if (write(fd, data, size) != (ssize_t)size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("map", 0);
	struct perf_map *growing = perf_map_create(), *at_once = perf_map_create();

	append(fd, data, size / 2);
	perf_map_update(growing, fd);
	append(fd, data + size / 2, size - size / 2);
	for (int i = 0; i < 2; i++) {
		perf_map_update(growing, fd);
		perf_map_update(at_once, fd);
	}
	for (uint64_t address = 0; address < 0x200; address++) {
		const char *a = perf_map_find(growing, address),
			   *b = perf_map_find(at_once, address);

		assert(a && b ? *a && strcmp(a, b) == 0 && !strchr(a, '\n') : a == b);
	}
	perf_map_destroy(growing);
	perf_map_destroy(at_once);
	return 0;
}
