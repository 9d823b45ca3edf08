#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/version.h"
#include "cli/command.h"

static void print_overview(FILE *out)
{
	fputs("offcpu shows where each thread's time goes: running, waiting for a CPU, blocked.\n\n"
	      "usage: offcpu COMMAND [options]\n\ncommands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
	fputs("\nexamples:\n"
	      "  offcpu record -p 4242 -d 10\n"
	      "  offcpu report\n"
	      "  offcpu COMMAND --help\n",
	      out);
}

static struct error *find_command(const char *name, const struct command **found)
{
	const char *nearest = NULL;
	size_t least = 3;

	for (const struct command *const *command = commands; *command; command++) {
		size_t distance = text_distance(name, (*command)->name);

		if (!distance) {
			*found = *command;
			return NULL;
		}
		if (distance < least ||
		    (name[0] && !strncmp((*command)->name, name, strlen(name)))) {
			least = distance;
			nearest = (*command)->name;
		}
	}
	if (nearest)
		return error_usage("unknown command '%s'; did you mean `offcpu %s`?", name,
				   nearest);
	return error_usage("unknown command '%s'; see `offcpu --help`", name);
}

static void do_nothing(int number)
{
	(void)number;
}

/* The write that raised it then fails. A launched command would inherit SIG_IGN. */
static void survive(int number)
{
	if (signal(number, do_nothing) == SIG_IGN)
		signal(number, SIG_IGN);
}

/* A reader that has seen enough, such as `head`, is no failure. */
static struct error *finish_output(void)
{
	struct pollfd out = { .fd = STDOUT_FILENO };

	if (!fflush(stdout) && !ferror(stdout))
		return NULL;

	int errnum = errno;

	if (errnum == EPIPE || (poll(&out, 1, 0) > 0 && out.revents & (POLLERR | POLLHUP)))
		return NULL;
	return error_os(errnum, "cannot write the output");
}

static struct error *dispatch(int argc, char **argv, int *exit_status)
{
	const struct command *command = NULL;

	if (argc < 2) {
		print_overview(stderr);
		*exit_status = 2;
	} else if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version")) {
		puts("offcpu " OFFCPU_VERSION);
	} else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") ||
		   (!strcmp(argv[1], "help") && argc == 2)) {
		print_overview(stdout);
	} else if (!strcmp(argv[1], "help")) {
		TRY(find_command(argv[2], &command));
		command_print_help(command, stdout);
	} else {
		TRY(find_command(argv[1], &command));
		TRY(command->run(argc - 1, argv + 1, exit_status));
	}
	return finish_output();
}

int main(int argc, char **argv)
{
	survive(SIGPIPE);
	survive(SIGXFSZ);

	int exit_status = 0;
	struct error *error = dispatch(argc, argv, &exit_status);

	if (error) {
		notice("%s", error->message);
		exit_status = error->usage ? 2 : 1;
		error_destroy(error);
	}
	return exit_status;
}
