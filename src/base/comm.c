#include "base/comm.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"

enum {
	KERNEL_COMM_LENGTH = 15
};

bool comm_matches(const char *comm, const char *pattern)
{
	if (strlen(comm) == KERNEL_COMM_LENGTH && !strncmp(comm, pattern, KERNEL_COMM_LENGTH))
		return true;

	AUTO_FREE char *escaped = xcalloc(strlen(pattern) + 1, 2);

	for (char *next = escaped; *pattern; *next++ = *pattern++)
		if (strchr("?[\\", *pattern))
			*next++ = '\\';
	return !fnmatch(escaped, comm, 0);
}
