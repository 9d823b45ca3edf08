/* Go. A program is known by its table of functions, whatever its file is called. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtime.h"

/* By the first part of the package's path, since a program's own module need not have a dot. */
static bool is_standard(const char *name)
{
	static const char packages[] =
		" archive bufio bytes cmp compress container context crypto database debug embed "
		"encoding errors expvar flag fmt go hash html image index internal io iter log "
		"maps "
		"math mime net os path plugin reflect regexp runtime slices sort strconv strings "
		"sync "
		"syscall testing text time unicode unique vendor weak ";
	size_t length = strcspn(name, "./");

	for (const char *word = packages + 1; *word && name[length]; word = strchr(word, ' ') + 1)
		if (!strncmp(word, name, length) && word[length] == ' ')
			return true;
	return false;
}

static struct frame_traits classify(const struct function *function)
{
	const char *name = function->name;
	struct frame_traits traits = { 0 };

	/* Java has an "io." too. Format 1 did not say which files were Go's. */
	if (function->host == RUNTIME_GO
		    ? is_standard(name)
		    : STARTS_WITH_ANY(name, "runtime.", "runtime/internal/", "internal/poll.",
				      "internal/runtime/", "syscall.", "os.", "sync."))
		traits.layer = LAYER_RUNTIME;
	if (STARTS_WITH_ANY(name, "sync.(*Mutex).Lock", "internal/sync.(*Mutex).Lock",
			    "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock"))
		traits.primitive = PRIMITIVE_MUTEX;
	else if (!strcmp(name, "database/sql.(*DB).conn"))
		traits.primitive = PRIMITIVE_SEMAPHORE;
	if (STARTS_WITH_ANY(name, "runtime.sysmon", "runtime.stopm", "runtime.templateThread",
			    "internal/poll.(*FD).Accept"))
		traits.role = ROLE_SERVICE;
	else if (!strcmp(name, "runtime.gcstopm"))
		traits.role = ROLE_PAUSE;
	else if (STARTS_WITH_ANY(name, "net/http.serverHandler.ServeHTTP",
				 "google.golang.org/grpc.(*Server).handleStream"))
		traits.role = ROLE_JOB;
	return traits;
}

/* The module cache has a version in each folder's name. */
static bool is_library_source(const char *path)
{
	return CONTAINS_ANY(path, "@v", "/vendor/");
}

const struct runtime_info go_runtime = {
	.name = "go",
	.classify = classify,
	.is_library_source = is_library_source,
};
