/* In the static binary, dlopen() would load the host's glibc beside our own, and crash unless the
 * two are the same. The link sends its callers here instead, so that no library is found. */
#include <stddef.h>

void *__wrap_dlopen(const char *path, int flags);

void *__wrap_dlopen(const char *path, int flags)
{
	(void)path;
	(void)flags;
	return NULL;
}
