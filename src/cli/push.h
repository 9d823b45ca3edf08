/* The command line of `push`, for offcpu and for the program that it hands the work to. */
#pragma once

#include "cli/input.h"

enum push_format {
	PUSH_OTLP,
	PUSH_PYROSCOPE
};

struct push_options {
	struct input input; /* the paths are files and folders */
	const char *url, *sent_list;
	enum push_format format;
	bool follow;
};

/* Fills a zeroed *options; deinit it after a failure too. */
MUST_CHECK struct error *push_options_parse(struct push_options *options, int argc, char **argv);
void push_options_deinit(struct push_options *options);
