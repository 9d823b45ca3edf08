#include "store/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "store/block.h"
#include "store/safe_path.h"
#include "store/stream.h"

enum {
	/* What ".old", a number or the hidden name's parts may add to the name. */
	SUFFIX_BYTES_MAX = 24,
	/* Of a name that somebody else takes each time just before we do. */
	ATTEMPTS_MAX = 100,
};

struct position {
	off_t size;
	uint32_t chain;
};

struct destination {
	enum destination_use use;
	char *path, *folder_path; /* the latter is empty or ends in a slash */
	char *full_folder_path;   /* from the root, since the working folder may be removed too */
	const char *name;
	int folder;
	int stream; /* the pipe or device, if the path is one */
	/* The file being written. Between files, a descriptor that only holds its place, so that
	 * a process at its limit can still begin the next. */
	int fd;
	char *hidden_name;
	struct position position, marked;
	char *named_path, *hidden_path;
	struct stat earlier; /* what was at the path when we began; zero if nothing */
	uint64_t bytes_written;
	struct series series;
	bool joined_series, said_removed;
};

static struct error *cannot_write(const struct destination *destination, int errnum)
{
	return error_os(errnum, "cannot write %s", destination->path);
}

static struct error *wrap(const struct destination *destination, struct error *cause)
{
	return error_wrap(cause, "cannot write %s", destination->path);
}

static struct error *name_is_in_use(const struct destination *destination)
{
	return wrap(destination,
		    error_new("another recorder is writing it. Choose another name with -o"));
}

/* Leaves *status zero if nothing has the name. */
static struct error *check_replaceable(const struct destination *destination, struct stat *status)
{
	AUTO_FREE char *old_name = xasprintf("%s.old", destination->name);
	struct stat old;

	*status = (struct stat){ 0 };
	if (fstatat(destination->folder, destination->name, status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? NULL : cannot_write(destination, errno);
	if (!S_ISREG(status->st_mode))
		return wrap(destination, error_new("it is no longer a file"));
	if (is_being_written(destination->folder, destination->name))
		return name_is_in_use(destination);
	if (!fstatat(destination->folder, old_name, &old, AT_SYMLINK_NOFOLLOW) &&
	    S_ISDIR(old.st_mode))
		return error_new("cannot keep the earlier %s: %s.old is a directory",
				 destination->path, destination->path);
	return NULL;
}

/* Two series under one name would remove each other's files. */
static struct error *find_series(struct destination *destination)
{
	bool is_shared =
		series_find(&destination->series, destination->folder, destination->hidden_name);

	return is_shared && destination->use == DESTINATION_NUMBERS ? name_is_in_use(destination)
								    : NULL;
}

static void hold_folder(struct destination *destination, int folder)
{
	close(destination->folder);
	destination->folder = folder;
}

static struct error *create_in_folder(struct destination *destination)
{
	return safe_path_create_hidden(destination->folder, destination->name,
				       &destination->hidden_name, &destination->fd);
}

static struct error *create_hidden(struct destination *destination)
{
	int folder;

	/* If nothing has the folder's name, it was renamed and still serves, or was removed. */
	error_destroy(safe_path_open(AT_FDCWD, destination->folder_path, &folder));
	if (folder >= 0)
		hold_folder(destination, folder);
	close_pointee(&destination->fd);
	destination->fd = -1;

	struct error *error = create_in_folder(destination);

	if (error && error->errnum == ENOENT && destination->full_folder_path) {
		error_destroy(error);
		TRY(wrap(destination,
			 safe_path_make_folder(destination->full_folder_path, &folder)));
		hold_folder(destination, folder);
		error = create_in_folder(destination);
	}
	TRY(wrap(destination, error));
	destination->hidden_path =
		xasprintf("%s%s", destination->folder_path, destination->hidden_name);
	destination->said_removed = false;
	return NULL;
}

static struct error *check_unchanged(struct destination *destination)
{
	struct stat status;

	if (fstat(destination->fd, &status))
		return cannot_write(destination, errno);
	if (status.st_size != destination->position.size)
		return wrap(destination, error_new("another program has truncated or overwritten "
						   "the file, and what it held is lost"));
	if (!status.st_nlink && !destination->said_removed) {
		destination->said_removed = true;
		notice("the file for %s was removed; it will be written again when it is complete",
		       destination->path);
	}
	return NULL;
}

static struct error *write_all(struct destination *destination, const uint8_t *bytes, size_t size)
{
	bool is_stream = destination->stream >= 0;

	if (!is_stream)
		TRY(check_unchanged(destination));
	while (size) {
		ssize_t written =
			write(is_stream ? destination->stream : destination->fd, bytes, size);

		if (written < 0 && errno == EAGAIN && is_stream) {
			TRY(wrap(destination, stream_wait_for_room(destination->stream)));
			continue;
		}
		if (written < 0 && errno == EINTR)
			continue;
		if (written <= 0)
			return cannot_write(destination, written ? errno : ENOSPC);
		bytes += written;
		size -= written;
		destination->position.size += written;
		destination->bytes_written += written;
	}
	return NULL;
}

static struct error *begin_file(struct destination *destination)
{
	uint8_t header[FILE_HEADER_BYTES];

	if (destination->stream < 0)
		TRY(create_hidden(destination));
	destination->position = (struct position){ .chain = block_file_header(header) };
	return write_all(destination, header, sizeof(header));
}

static struct error *inspect(struct destination *destination)
{
	struct stat status;

	if (!destination->path[0])
		return error_usage("the output's name is empty");
	TRY(wrap(destination,
		 safe_path_open(AT_FDCWD, destination->folder_path, &destination->folder)));
	if (!destination->name[0])
		return wrap(destination, error_new("it is a directory. Name a file in it"));
	if (strlen(destination->name) > NAME_MAX - SUFFIX_BYTES_MAX)
		return cannot_write(destination, ENAMETOOLONG);
	if (!fstatat(destination->folder, destination->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    !S_ISREG(status.st_mode)) {
		if (destination->use == DESTINATION_NUMBERS)
			return error_new(
				"cannot write a series of files beside %s: it is not a file",
				destination->path);
		return wrap(destination, stream_open(destination->folder, destination->name,
						     &destination->stream));
	}
	if (destination->use != DESTINATION_NUMBERS)
		TRY(check_replaceable(destination, &destination->earlier));
	TRY(find_series(destination));

	/* Only trying tells whether the folder takes a file. */
	struct error *error = begin_file(destination);

	destination_discard(destination);
	destination->bytes_written = 0;
	destination->full_folder_path =
		realpath(destination->folder_path[0] ? destination->folder_path : ".", NULL);
	return error;
}

struct error *destination_create(const char *path, enum destination_use use,
				 struct series_limits limits, struct destination **created)
{
	struct destination *destination = xcalloc(1, sizeof(*destination));
	const char *slash = strrchr(path, '/');
	size_t folder_length = slash ? slash + 1 - path : 0;

	destination->use = use;
	destination->path = xstrdup(path);
	destination->folder_path = xstrndup(path, folder_length);
	destination->name = destination->path + folder_length;
	destination->folder = destination->stream = destination->fd = -1;
	destination->series = (struct series){ .name = destination->name, .limits = limits };

	struct error *error = inspect(destination);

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
	series_deinit(&destination->series);
	free(destination->full_folder_path);
	free(destination->hidden_name);
	free(destination->hidden_path);
	free(destination->named_path);
	free(destination->folder_path);
	free(destination->path);
	free(destination);
}

struct error *destination_begin(struct destination *destination)
{
	TRY(begin_file(destination));
	if (destination->use != DESTINATION_NUMBERS || destination->joined_series)
		return NULL;
	/* Again, since another recorder may have been arming at the same time. Pruning now bounds
	 * the files of runs that are killed before they finish one. */
	destination->joined_series = true;
	TRY(find_series(destination));
	series_prune(&destination->series, destination->folder);
	return NULL;
}

struct error *destination_write(struct destination *destination, byte_vec *blocks)
{
	block_chain(blocks, &destination->position.chain);
	return write_all(destination, blocks->items, blocks->count);
}

void destination_mark(struct destination *destination)
{
	destination->marked = destination->position;
}

struct error *destination_rewind(struct destination *destination)
{
	TRY(check_unchanged(destination));
	if (ftruncate(destination->fd, destination->marked.size))
		return cannot_write(destination, errno);
	destination->bytes_written -= destination->position.size - destination->marked.size;
	destination->position = destination->marked;
	return NULL;
}

/* Copies a file that has lost its name to a new hidden one. */
static struct error *write_again(struct destination *destination)
{
	AUTO_CLOSE int removed = TAKE_FD(destination->fd);
	off_t size = destination->position.size;

	free(TAKE(destination->hidden_name));
	free(TAKE(destination->hidden_path));
	TRY(create_hidden(destination));
	/* sendfile() does not append. */
	if (fcntl(destination->fd, F_SETFL, 0))
		return cannot_write(destination, errno);
	for (off_t offset = 0; offset < size;) {
		ssize_t copied = sendfile(destination->fd, removed, &offset, size - offset);

		if (copied <= 0)
			return cannot_write(destination, copied ? errno : EIO);
	}
	return NULL;
}

/* Never replaces anything: *is_taken tells that something has the name. */
static struct error *rename_hidden(struct destination *destination, const char *name,
				   bool *is_taken)
{
	TRY(check_unchanged(destination));
	if (faccessat(destination->folder, destination->hidden_name, F_OK, AT_EACCESS))
		TRY(write_again(destination));

	int folder = destination->folder;

	*is_taken = false;
	if (renameat2(folder, destination->hidden_name, folder, name, RENAME_NOREPLACE)) {
		/* Network file systems lack the flag, but a link does not replace either. */
		if (errno != EINVAL || linkat(folder, destination->hidden_name, folder, name, 0)) {
			*is_taken = errno == EEXIST;
			return *is_taken ? NULL : cannot_write(destination, errno);
		}
		unlinkat(folder, destination->hidden_name, 0);
	}
	free(TAKE(destination->hidden_name));
	free(TAKE(destination->hidden_path));
	free(destination->named_path);
	destination->named_path = xasprintf("%s%s", destination->folder_path, name);
	return NULL;
}

struct error *destination_take_number(struct destination *destination)
{
	AUTO_FREE char *name = NULL;

	for (bool is_taken = true; is_taken;) {
		free(name);
		name = series_next_name(&destination->series);

		struct error *error = rename_hidden(destination, name, &is_taken);

		if (error) {
			destination->series.next_number--;
			return error;
		}
	}
	series_add(&destination->series, destination->folder, name);
	series_prune(&destination->series, destination->folder);
	return NULL;
}

static struct error *give_way(struct destination *destination)
{
	TRY(destination_take_number(destination));
	notice("another file has become %s meanwhile, so this recording is %s", destination->path,
	       destination->named_path);
	return NULL;
}

struct error *destination_take_path(struct destination *destination)
{
	AUTO_FREE char *old_name = xasprintf("%s.old", destination->name);

	if (destination->stream >= 0)
		return NULL;
	for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
		struct stat found;
		bool is_taken;

		TRY(rename_hidden(destination, destination->name, &is_taken));
		if (!is_taken)
			return NULL;
		TRY(check_replaceable(destination, &found));
		/* Moving that aside would destroy PATH.old, which is the one that we found. */
		if (found.st_mode && !(same_file(&found, &destination->earlier) &&
				       found.st_size == destination->earlier.st_size))
			return give_way(destination);
		if (renameat(destination->folder, destination->name, destination->folder,
			     old_name) &&
		    errno != ENOENT)
			return error_os(errno, "cannot keep the earlier %s as %s.old",
					destination->path, destination->path);
	}
	return cannot_write(destination, EEXIST);
}

static bool leads_to(const char *path, int fd)
{
	struct stat named, own;

	return path && !stat(path, &named) && !fstat(fd, &own) && same_file(&named, &own);
}

/* The file or its folder may have been renamed or removed since it got its name. */
static bool find_present_name(struct destination *destination)
{
	if (leads_to(destination->named_path, destination->fd))
		return true;

	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", destination->fd);
	AUTO_FREE char *present = realpath(link, NULL);

	if (!leads_to(present, destination->fd))
		return false;
	free(destination->named_path);
	destination->named_path = TAKE(present);
	return true;
}

static struct error *confirm_name(struct destination *destination)
{
	bool is_taken;

	TRY(check_unchanged(destination));
	if (find_present_name(destination))
		return NULL;
	TRY(write_again(destination));
	TRY(rename_hidden(destination, destination->name, &is_taken));
	if (is_taken)
		TRY(give_way(destination));
	return find_present_name(destination) ? NULL : cannot_write(destination, ENOENT);
}

static struct error *close_file(struct destination *destination)
{
	/* Network file systems report a failed write only now. */
	int errnum = destination->fd >= 0 && close(destination->fd) ? errno : 0;

	destination->fd = fcntl(destination->folder, F_DUPFD_CLOEXEC, 0);
	return errnum ? cannot_write(destination, errnum) : NULL;
}

struct error *destination_close(struct destination *destination)
{
	if (destination->stream < 0)
		TRY(confirm_name(destination));
	return close_file(destination);
}

void destination_discard(struct destination *destination)
{
	if (destination->hidden_name)
		unlinkat(destination->folder, destination->hidden_name, 0);
	free(TAKE(destination->hidden_name));
	free(TAKE(destination->hidden_path));
	error_destroy(close_file(destination));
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
