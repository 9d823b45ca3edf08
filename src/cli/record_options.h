/* The command line of `offcpu record`. */
#pragma once

#include "cli/target_options.h"
#include "store/sink.h"

struct record_request {
	struct recorder_options recorder;
	struct target_choice target_choice;
	struct sink_options sink;
	bool keep_running; /* after a trigger */
	bool has_max_size;
	char *command_line;
};

extern const struct option_spec record_option_specs[];

/* Deinit *request after a failure too. */
MUST_CHECK struct error *record_request_parse(struct record_request *request,
					      const struct command *command, int argc, char **argv);
void record_request_deinit(struct record_request *request);
