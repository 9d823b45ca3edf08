#include "base/give_up.h"

#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static const char *volatile unfinished_path;

void remove_unfinished_file(void)
{
	if (unfinished_path)
		unlink(unfinished_path);
}

static void remove_and_die(int number)
{
	remove_unfinished_file(); /* NOLINT(bugprone-signal-handler): it only calls unlink() */
	signal(number, SIG_DFL);
	raise(number);
}

void set_unfinished_file(const char *path)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };

	unfinished_path = path;
	for (size_t i = 0; path && i < sizeof(numbers) / sizeof(numbers[0]); i++) {
		struct sigaction present;

		if (!sigaction(numbers[i], NULL, &present) && present.sa_handler == SIG_DFL)
			signal(numbers[i], remove_and_die);
	}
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
