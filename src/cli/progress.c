#include "cli/progress.h"

#include <stdio.h>

#include "base/units.h"

#define FIRST_DELAY_NS (400 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

void progress_show(uint64_t done, uint64_t all)
{
	static const char bar[] = "##############################";
	static uint64_t due_ns;
	static bool shown;
	const int width = sizeof(bar) - 1;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (done >= all) {
		if (shown)
			fputs("\r\033[K", stderr);
		shown = false;
		due_ns = 0;
	} else if (!due_ns) {
		due_ns = now_ns + FIRST_DELAY_NS;
	} else if (now_ns >= due_ns) {
		double share = (double)done / (double)all;

		fprintf(stderr, "\rReading [%-*.*s] %2d%%", width, (int)(share * width), bar,
			(int)(share * 100));
		shown = true;
		due_ns = now_ns + REDRAW_NS;
	}
}
