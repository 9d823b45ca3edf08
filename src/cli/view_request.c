#include "cli/view_request.h"

struct error *view_take_option(void *view_request, int id, const char *value)
{
	struct view_request *request = view_request;

	if (id == OPTION_JSON)
		request->json = true;
	else if (id == OPTION_ALL)
		request->options.all = true;
	else if (id == OPTION_STACKS)
		request->options.whole_stacks = true;
	else
		return input_take_option(&request->input, id, value);
	return NULL;
}

void view_request_deinit(struct view_request *request)
{
	input_deinit(&request->input);
}
