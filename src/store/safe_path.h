/* Paths as root must take them: anybody may have planted a symbolic link on the way. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* False without sudo, or when we are not root. */
bool sudo_invoker(uid_t *uid, gid_t *gid);
/* Root, ourselves and the user who ran sudo. */
bool owner_is_trusted(uid_t owner);

static inline bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The errors of these four name only the cause. */

/* An O_PATH descriptor of `path`, relative to the folder `from`, reached through no symbolic link
 * but those of trusted owners. */
MUST_CHECK struct error *safe_path_open(int from, const char *path, int *fd);
/* The same for a folder. What is missing of its path is made, as private as a file. */
MUST_CHECK struct error *safe_path_make_folder(const char *path, int *fd);
/* For an output whose name is taken by something other than a regular file: an O_PATH descriptor,
 * if that is a pipe or a device which may be written. */
MUST_CHECK struct error *safe_path_open_stream(int folder, const char *name, int *fd);
/* A new file under a hidden name that is derived from `name`. Only we may read it, or under sudo
 * the invoking user, and it is locked for as long as it is open. */
MUST_CHECK struct error *safe_path_create_hidden(int folder, const char *name, char **hidden_name,
						 int *fd);

bool is_hidden_name_of(const char *entry, const char *name);
bool is_being_written(int folder, const char *name);
