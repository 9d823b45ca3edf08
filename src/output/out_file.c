#include "output/out_file.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/give_up.h"
#include "base/memory.h"

static struct error *cannot_write(const struct out_file *file, int errnum)
{
	return error_os(errnum, "cannot write %s", file->path ?: "the output");
}

static void remove_and_die(int number)
{
	remove_unfinished_file(); /* NOLINT(bugprone-signal-handler): it only calls unlink() */
	signal(number, SIG_DFL);
	raise(number);
}

static void remove_on_interrupt(const char *path)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };

	set_unfinished_file(path);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction present;

		if (!sigaction(numbers[i], NULL, &present) && present.sa_handler == SIG_DFL)
			signal(numbers[i], remove_and_die);
	}
}

static void forget_temporary(struct out_file *file)
{
	if (file->temporary_path)
		set_unfinished_file(NULL);
	free(TAKE(file->temporary_path));
}

static mode_t default_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* Beside the final file, since a rename cannot cross file systems. */
static struct error *open_temporary(struct out_file *file, mode_t mode)
{
	const char *slash = strrchr(file->path, '/');
	int directory_length = slash ? (int)(slash + 1 - file->path) : 0;
	AUTO_FREE char *path = xasprintf("%.*s.offcpu-XXXXXX", directory_length, file->path);
	AUTO_CLOSE int fd = mkstemp(path);

	if (fd < 0)
		return cannot_write(file, errno);
	file->temporary_path = TAKE(path);
	remove_on_interrupt(file->temporary_path);
	/* Some file systems have no modes, and the file is then merely private. */
	(void)fchmod(fd, mode);
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		return cannot_write(file, errno);
	(void)TAKE_FD(fd);
	return NULL;
}

static bool is_stdout(const struct stat *status)
{
	struct stat own;

	return !fstat(STDOUT_FILENO, &own) && own.st_dev == status->st_dev &&
	       own.st_ino == status->st_ino;
}

struct error *out_file_open(struct out_file *file, const char *path)
{
	struct stat status;
	bool exists = path && !stat(path, &status);

	/* A closed pipe and a limit on file size then fail the write instead of killing us. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	*file = (struct out_file){ 0 };
	if (!path || !strcmp(path, "-") || (exists && is_stdout(&status))) {
		file->stream = stdout;
		return NULL;
	}
	if (!path[0])
		return error_usage("the output's name is empty");
	if (exists && !S_ISREG(status.st_mode)) {
		file->path = xstrdup(path);
		file->stream = fopen(path, "we");
		return file->stream ? NULL : cannot_write(file, errno);
	}
	/* Write through a symbolic link, rather than replace it. */
	file->path = (exists ? realpath(path, NULL) : NULL) ?: xstrdup(path);
	if (exists && access(file->path, W_OK))
		return cannot_write(file, errno);
	return open_temporary(file, exists ? status.st_mode & 0777 : default_mode());
}

void out_file_expect_much(struct out_file *file)
{
	static char buffer[1 << 16];

	setvbuf(file->stream, buffer, _IOFBF, sizeof(buffer));
}

struct error *out_file_commit(struct out_file *file)
{
	FILE *stream = TAKE(file->stream);
	int errnum = 0;

	if (fflush(stream) || ferror(stream))
		errnum = errno ?: EIO;
	if (stream == stdout)
		clearerr(stream);
	else if (fclose(stream) && !errnum)
		errnum = errno;
	/* A reader that has seen enough, such as `head`, is no failure. */
	if (errnum && errnum != EPIPE)
		return cannot_write(file, errnum);
	if (file->temporary_path && rename(file->temporary_path, file->path))
		return cannot_write(file, errno);
	forget_temporary(file);
	return NULL;
}

void out_file_deinit(struct out_file *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->temporary_path)
		unlink(file->temporary_path);
	forget_temporary(file);
	free(file->path);
	*file = (struct out_file){ 0 };
}

const char *path_extension(const char *path)
{
	const char *dot = path ? strrchr(path, '.') : NULL;

	return dot && !strchr(dot, '/') ? dot + 1 : "";
}
