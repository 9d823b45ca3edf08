#include "stacks/elf/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/units.h"

/* The library brings curl and TLS with it, so it is loaded only for those who want it. */
struct debuginfod {
	uint64_t budget_ns, spent_ns, started_ns;
	bool tried_loading;
	void *client;
	int (*find)(void *client, const char *build_id, int size, char **path);
	void (*end)(void *client);
};

/* For the progress callback, which has no argument of ours. */
static const struct debuginfod *downloading;

struct debuginfod *debuginfod_create(uint64_t budget_ns)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !*urls)
		return NULL;

	struct debuginfod *debuginfod = xcalloc(1, sizeof(*debuginfod));

	debuginfod->budget_ns = budget_ns ? budget_ns : UINT64_MAX;
	return debuginfod;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	if (debuginfod && debuginfod->client)
		debuginfod->end(debuginfod->client);
	free(debuginfod);
}

static int should_give_up(void *client, long done, long total)
{
	(void)client;
	(void)done;
	(void)total;
	return downloading->spent_ns + clock_ns(CLOCK_MONOTONIC) - downloading->started_ns >=
	       downloading->budget_ns;
}

static void load_library(struct debuginfod *debuginfod)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

	debuginfod->tried_loading = true;
	if (!library)
		return;

	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	void (*watch)(void *, int (*)(void *, long, long)) =
		dlsym(library, "debuginfod_set_progressfn");

	debuginfod->find = dlsym(library, "debuginfod_find_debuginfo");
	debuginfod->end = dlsym(library, "debuginfod_end");
	if (!begin || !watch || !debuginfod->find || !debuginfod->end)
		return;
	debuginfod->client = begin();
	if (debuginfod->client)
		watch(debuginfod->client, should_give_up);
}

int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id, const char **problem)
{
	int fd = -1;

	if (!debuginfod->tried_loading)
		load_library(debuginfod);
	if (!debuginfod->client) {
		*problem = "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 cannot be loaded. "
			   "Install it (libdebuginfod1 on Debian)";
		return -1;
	}
	if (debuginfod->spent_ns < debuginfod->budget_ns) {
		downloading = debuginfod;
		debuginfod->started_ns = clock_ns(CLOCK_MONOTONIC);
		fd = debuginfod->find(debuginfod->client, build_id, 0, NULL);
		debuginfod->spent_ns += clock_ns(CLOCK_MONOTONIC) - debuginfod->started_ns;
	}
	if (fd < 0 && debuginfod->spent_ns >= debuginfod->budget_ns)
		*problem = "Downloads from debuginfod took too long to wait for while recording. "
			   "Run `offcpu symbolize` to fetch the rest";
	else if (fd < 0 && fd != -ENOENT)
		*problem = "A download from debuginfod failed. Check DEBUGINFOD_URLS";
	return fd < 0 ? -1 : fd;
}
