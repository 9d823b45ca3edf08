#pragma once

#include <stdbool.h>

/* How much the text of `report` and `why` shows. */
struct view_options {
	bool all;          /* every row or step, however small, and the idle waits one by one */
	bool whole_stacks; /* rather than their telling frames */
};
