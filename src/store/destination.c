#include "store/destination.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/units.h"
#include "store/block.h"
#include "store/safe_path.h"

enum {
	/* What ".old", a number or the hidden name's parts may add to the name. */
	SUFFIX_BYTES_MAX = 24,
	NUMBER_DIGITS_MAX = 15,
	/* Of a name that somebody else takes each time just before we do. */
	ATTEMPTS_MAX = 100,
	PIPE_PATIENCE_S = 3,
};

/* A numbered file, and how to tell that it is still the one that we made. */
struct own_file {
	char *name;
	ino_t inode;
	off_t size;
};

struct destination {
	char *path, *folder_path; /* the latter is empty or ends in a slash */
	const char *name;
	int folder;
	int stream; /* the pipe or device, if the path is one */
	/* The file being written. Between files, a descriptor that only holds its place, so that
	 * a process at its limit can still begin the next. */
	int fd;
	char *hidden_name;
	uint32_t chain;
	char *named_path, *hidden_path;
	uint64_t bytes_written, next_number;
	uint32_t keep;
	VEC(struct own_file) own_files;
};

static struct error *cannot_write(const struct destination *destination, int errnum)
{
	return error_os(errnum, "cannot write %s", destination->path);
}

/* Through the descriptor, since the name may lead elsewhere by now. A blocking open of a pipe that
 * nobody reads could not be interrupted, with the recorder's signals held back. */
static struct error *reopen_for_writing(struct destination *destination, int found)
{
	AUTO_FREE char *same = xasprintf("/proc/self/fd/%d", found);
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + PIPE_PATIENCE_S * NS_PER_S;

	while ((destination->stream = open(same, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) <
	       0) {
		if (errno != ENXIO)
			return cannot_write(destination, errno);
		if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return error_new(
				"cannot write %s: nothing reads from it. Start the reader first",
				destination->path);
		usleep(10000);
	}
	if (isatty(destination->stream))
		return error_new("cannot write %s: it is a terminal", destination->path);
	return fcntl(destination->stream, F_SETFL, 0) ? cannot_write(destination, errno) : NULL;
}

static struct error *open_stream(struct destination *destination)
{
	AUTO_CLOSE int found = -1;
	struct stat status;
	struct error *error = safe_path_open(destination->folder, destination->name, &found);

	if (error && error->errnum != ENOENT)
		return error_wrap(error, "cannot write %s", destination->path);
	error_destroy(error);
	if (found < 0 || fstat(found, &status) || S_ISREG(status.st_mode))
		return error_new("cannot write %s: it is a symbolic link. Name the file itself",
				 destination->path);
	if (S_ISDIR(status.st_mode))
		return error_new("cannot write %s: it is a directory. Name a file in it",
				 destination->path);
	if (!S_ISFIFO(status.st_mode) && !S_ISCHR(status.st_mode))
		return error_new("cannot write %s: it is not a file, a pipe or a character device",
				 destination->path);
	if (S_ISFIFO(status.st_mode) && !owner_is_trusted(status.st_uid))
		return error_new("cannot write %s: it is a pipe that another user (%u) made",
				 destination->path, status.st_uid);
	return reopen_for_writing(destination, found);
}

/* A recorder holds a lock on its file for as long as it writes. */
static struct error *check_replaceable(const struct destination *destination)
{
	AUTO_FREE char *old_name = xasprintf("%s.old", destination->name);
	struct stat status;

	if (fstatat(destination->folder, destination->name, &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? NULL : cannot_write(destination, errno);
	if (!S_ISREG(status.st_mode))
		return error_new("cannot write %s: it is no longer a file", destination->path);

	AUTO_CLOSE int fd = openat(destination->folder, destination->name,
				   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
		return error_new("cannot write %s: another recorder is writing it. "
				 "Choose another name with -o",
				 destination->path);
	if (!fstatat(destination->folder, old_name, &status, AT_SYMLINK_NOFOLLOW) &&
	    S_ISDIR(status.st_mode))
		return error_new("cannot keep the earlier %s: %s.old is a directory",
				 destination->path, destination->path);
	return NULL;
}

/* An earlier run's files stay, and ours sort after them. */
static void find_next_number(struct destination *destination)
{
	struct dirent **entries;
	int count = scandirat(destination->folder, ".", &entries, NULL, NULL);
	size_t length = strlen(destination->name);

	destination->next_number = 1;
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];

		if (strncmp(entry->d_name, destination->name, length) != 0 ||
		    entry->d_name[length] != '.')
			continue;

		const char *digits = entry->d_name + length + 1;
		uint64_t number = strtoull(digits, NULL, 10);

		if (!digits[strspn(digits, "0123456789")] && strlen(digits) <= NUMBER_DIGITS_MAX &&
		    number >= destination->next_number)
			destination->next_number = number + 1;
	}
	if (count >= 0)
		free(entries);
}

static struct error *inspect(struct destination *destination, enum destination_use use)
{
	struct stat status;

	if (!destination->path[0])
		return error_usage("the output's name is empty");
	TRY(error_wrap(safe_path_open(AT_FDCWD, destination->folder_path, &destination->folder),
		       "cannot write %s", destination->path));
	if (!destination->name[0])
		return error_new("cannot write %s: it is a directory. Name a file in it",
				 destination->path);
	if (strlen(destination->name) > NAME_MAX - SUFFIX_BYTES_MAX)
		return cannot_write(destination, ENAMETOOLONG);
	if (!fstatat(destination->folder, destination->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    !S_ISREG(status.st_mode)) {
		if (use == DESTINATION_NUMBERS)
			return error_new(
				"cannot write a series of files beside %s: it is not a file",
				destination->path);
		return open_stream(destination);
	}
	if (use != DESTINATION_NUMBERS)
		TRY(check_replaceable(destination));
	if (use != DESTINATION_PATH)
		find_next_number(destination);

	/* Only trying tells whether the folder takes a file. */
	struct error *error = destination_begin(destination);

	destination_discard(destination);
	destination->bytes_written = 0;
	return error;
}

struct error *destination_create(const char *path, enum destination_use use, uint32_t keep,
				 struct destination **created)
{
	struct destination *destination = xcalloc(1, sizeof(*destination));
	const char *slash = strrchr(path, '/');
	size_t folder_length = slash ? slash + 1 - path : 0;

	destination->path = xstrdup(path);
	destination->folder_path = xstrndup(path, folder_length);
	destination->name = destination->path + folder_length;
	destination->folder = destination->stream = destination->fd = -1;
	destination->keep = keep;

	struct error *error = inspect(destination, use);

	if (error)
		destination_destroy(TAKE(destination));
	*created = destination;
	return error;
}

void destination_destroy(struct destination *destination)
{
	if (!destination)
		return;
	close_pointee(&destination->fd);
	close_pointee(&destination->stream);
	close_pointee(&destination->folder);
	vec_for_each(file, &destination->own_files)
		free(file->name);
	vec_deinit(&destination->own_files);
	free(destination->hidden_name);
	free(destination->hidden_path);
	free(destination->named_path);
	free(destination->folder_path);
	free(destination->path);
	free(destination);
}

static struct error *write_all(struct destination *destination, const uint8_t *bytes, size_t size)
{
	int fd = destination->stream >= 0 ? destination->stream : destination->fd;

	while (size) {
		ssize_t written = write(fd, bytes, size);

		if (written < 0 && errno == EINTR)
			continue;
		if (written <= 0)
			return cannot_write(destination, written ? errno : ENOSPC);
		bytes += written;
		size -= written;
		destination->bytes_written += written;
	}
	return NULL;
}

static struct error *create_hidden(struct destination *destination)
{
	uid_t uid;
	gid_t gid;

	close_pointee(&destination->fd);
	destination->fd = -1;
	for (int attempt = 0; destination->fd < 0; attempt++) {
		AUTO_FREE char *name =
			xasprintf(".%s.%08" PRIx32 ".part", destination->name,
				  (uint32_t)hash_mix(getpid(), clock_ns(CLOCK_REALTIME)));

		destination->fd = openat(destination->folder, name,
					 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (destination->fd >= 0)
			destination->hidden_name = TAKE(name);
		else if (errno != EEXIST || attempt == ATTEMPTS_MAX)
			return cannot_write(destination, errno);
	}
	destination->hidden_path =
		xasprintf("%s%s", destination->folder_path, destination->hidden_name);
	/* Some file systems have no modes, locks or owners, which is no reason not to record. */
	(void)fchmod(destination->fd, 0600);
	(void)flock(destination->fd, LOCK_EX | LOCK_NB);
	if (sudo_invoker(&uid, &gid) && fchown(destination->fd, uid, gid) && errno != EPERM &&
	    errno != EINVAL && errno != EOPNOTSUPP)
		return error_os(errno, "cannot give %s to user %u", destination->path, uid);
	return NULL;
}

struct error *destination_begin(struct destination *destination)
{
	uint8_t header[FILE_HEADER_BYTES];

	if (destination->stream < 0)
		TRY(create_hidden(destination));
	destination->chain = block_file_header(header);
	return write_all(destination, header, sizeof(header));
}

struct error *destination_write(struct destination *destination, byte_vec *blocks)
{
	block_chain(blocks, &destination->chain);
	return write_all(destination, blocks->items, blocks->count);
}

/* Fails with EEXIST rather than replace anything. */
static bool rename_hidden(struct destination *destination, const char *name)
{
	int folder = destination->folder;

	if (renameat2(folder, destination->hidden_name, folder, name, RENAME_NOREPLACE)) {
		/* Network file systems lack the flag, but a link does not replace either. */
		if (errno != EINVAL || linkat(folder, destination->hidden_name, folder, name, 0))
			return false;
		unlinkat(folder, destination->hidden_name, 0);
	}
	free(TAKE(destination->hidden_name));
	free(TAKE(destination->hidden_path));
	free(destination->named_path);
	destination->named_path = xasprintf("%s%s", destination->folder_path, name);
	return true;
}

struct error *destination_take_path(struct destination *destination)
{
	AUTO_FREE char *old_name = xasprintf("%s.old", destination->name);

	if (destination->stream >= 0)
		return NULL;
	for (int attempt = 0; !rename_hidden(destination, destination->name); attempt++) {
		if (errno != EEXIST || attempt == ATTEMPTS_MAX)
			return cannot_write(destination, errno);
		TRY(check_replaceable(destination));
		if (renameat(destination->folder, destination->name, destination->folder,
			     old_name) &&
		    errno != ENOENT)
			return error_os(errno, "cannot keep the earlier %s as %s.old",
					destination->path, destination->path);
	}
	return NULL;
}

static void remove_oldest(struct destination *destination)
{
	struct own_file *oldest = destination->own_files.items;
	struct stat status;

	if (!fstatat(destination->folder, oldest->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_ino == oldest->inode && status.st_size == oldest->size)
		unlinkat(destination->folder, oldest->name, 0);
	free(oldest->name);
	memmove(oldest, oldest + 1, --destination->own_files.count * sizeof(*oldest));
}

struct error *destination_take_number(struct destination *destination)
{
	AUTO_FREE char *name = NULL;
	struct stat status;

	for (;;) {
		name = xasprintf("%s.%06" PRIu64, destination->name, destination->next_number++);
		if (rename_hidden(destination, name))
			break;
		if (errno != EEXIST)
			return cannot_write(destination, errno);
		free(name);
	}
	if (!destination->keep || fstat(destination->fd, &status))
		return NULL;
	vec_push(&destination->own_files,
		 (struct own_file){ TAKE(name), status.st_ino, status.st_size });
	if (destination->own_files.count > destination->keep)
		remove_oldest(destination);
	return NULL;
}

struct error *destination_close(struct destination *destination)
{
	/* Network file systems report a failed write only now. */
	int errnum = destination->fd >= 0 && close(destination->fd) ? errno : 0;

	destination->fd = fcntl(destination->folder, F_DUPFD_CLOEXEC, 0);
	return errnum ? cannot_write(destination, errnum) : NULL;
}

void destination_discard(struct destination *destination)
{
	if (destination->hidden_name)
		unlinkat(destination->folder, destination->hidden_name, 0);
	free(TAKE(destination->hidden_name));
	free(TAKE(destination->hidden_path));
	error_destroy(destination_close(destination));
}

bool destination_is_stream(const struct destination *destination)
{
	return destination->stream >= 0;
}

uint64_t destination_bytes_written(const struct destination *destination)
{
	return destination->bytes_written;
}

const char *destination_path(const struct destination *destination)
{
	return destination->named_path ?: destination->hidden_path ?: destination->path;
}

const char *destination_hidden_path(const struct destination *destination)
{
	return destination->hidden_path;
}
