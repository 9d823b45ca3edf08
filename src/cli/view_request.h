/* The options that `report` and `why` share. */
#pragma once

#include "cli/input.h"
#include "output/view_options.h"

enum {
	OPTION_JSON = OPTION_LONG_ONLY,
	OPTION_ALL,
	OPTION_STACKS,
	OPTION_AFTER_VIEW, /* the first id that is free */
};

struct view_request {
	struct input input;
	struct view_options options;
	bool json;
};

/* An option_handler, also for the options of the input. */
MUST_CHECK struct error *view_take_option(void *view_request, int id, const char *value);
void view_request_deinit(struct view_request *request);
