#include "base/give_up.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static const char *volatile unfinished_path;

void set_unfinished_file(const char *path)
{
	unfinished_path = path;
}

void remove_unfinished_file(void)
{
	if (unfinished_path)
		unlink(unfinished_path);
}

void give_up(const char *message)
{
	/* A progress bar may stand on the line. */
	char *lead = isatty(STDERR_FILENO) ? "\r\033[Koffcpu: " : "offcpu: ";
	const struct iovec line[] = { { lead, strlen(lead) },
				      { (char *)message, strlen(message) },
				      { "\n", 1 } };

	remove_unfinished_file();
	(void)!writev(STDERR_FILENO, line, sizeof(line) / sizeof(line[0]));
	_exit(1);
}
