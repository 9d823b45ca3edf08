/* Paths as root must take them: anybody may have planted a symbolic link on the way. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The user who ran sudo. False without sudo, or when we are not root. */
bool sudo_invoker(uid_t *uid, gid_t *gid);
/* Root, ourselves and that user. */
bool owner_is_trusted(uid_t owner);

/* An O_PATH descriptor of `path`, relative to the folder `from`, reached through no symbolic link
 * but those of trusted owners. The error names only the cause. */
MUST_CHECK struct error *safe_path_open(int from, const char *path, int *fd);
