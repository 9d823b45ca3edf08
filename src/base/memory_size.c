#include "base/memory_size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/memory.h"

/* The rest of the first line that begins so, or NULL. */
static char *line_after(const char *path, const char *start)
{
	FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	char *rest = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	while (!rest && getline(&line, &size, file) > 0)
		if (!strncmp(line, start, strlen(start)))
			rest = xstrndup(line + strlen(start), strcspn(line + strlen(start), "\n"));
	fclose(file);
	return rest;
}

uint64_t cgroup_memory_limit(const char *mount, const char *cgroup)
{
	AUTO_FREE char *folder = xasprintf("%s/", cgroup);
	uint64_t lowest = UINT64_MAX;

	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';

		AUTO_FREE char *path = xasprintf("%s%s/memory.max", mount, folder);
		AUTO_FREE char *text = line_after(path, "");
		/* "max" reads as 0. */
		uint64_t limit = text ? strtoull(text, NULL, 10) : 0;

		if (limit)
			lowest = MIN(lowest, limit);
	}
	return lowest;
}

uint64_t memory_size_bytes(void)
{
	AUTO_FREE char *cgroup = line_after("/proc/self/cgroup", "0::");
	uint64_t limit = cgroup ? cgroup_memory_limit("/sys/fs/cgroup", cgroup) : UINT64_MAX;
	long pages = sysconf(_SC_PHYS_PAGES);

	return pages > 0 ? MIN(limit, (uint64_t)pages * getpagesize()) : limit;
}
