/* What is read from a Go process's memory. Every address leads somewhere into the input. */
#include <stdlib.h>

#include "record/tasks/go_layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool read_input(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct bytes *input = context;
	struct bytes found = bytes_slice(*input, address % input->size, size);

	memset(bytes, 0, size);
	if (found.data)
		memcpy(bytes, found.data, found.size);
	return address != UINT64_MAX;
}

static void check_layout(const struct go_layout *layout)
{
	if (layout->size > G_BYTES_MOST || layout->number + 8 > layout->size ||
	    layout->saved_fp + 8 > layout->size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { data, size };
	const struct go_memory memory = { read_input, &input };
	struct go_layout layout = { .m = 16, .saved_sp = 24, .saved_self = 32, .status = 40 };
	struct goroutine goroutine;

	if (!size)
		return 0;
	goroutine_parse(&goroutine, &layout, input, bytes_number(input, 32, 8));
	if (goroutine.is_parked && goroutine.sp >= goroutine.stack_high)
		abort();
	if (go_layout_find(&layout, &memory, 0, data[0]))
		check_layout(&layout);
	return 0;
}
