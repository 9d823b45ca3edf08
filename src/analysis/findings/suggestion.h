/* The commands that findings and hints suggest. The caller frees each text. */
#pragma once

#include "analysis/scan/interval.h"
#include "analysis/scan/scan.h"

/* "1.250000,1.330000", for --time. */
char *word_range(const struct recording *recording, struct interval interval);
/* "offcpu NAME -i FILE ARGUMENTS", without the default file. */
char *word_command(const struct input *input, const char *name, const char *arguments);
/* The same, with the input's filters on threads and its range. */
char *word_filtered_command(const struct input *input, const struct recording *recording,
			    const char *name, const char *arguments);
/* "offcpu why -i FILE --tid TID --time FROM,TO". */
char *word_why_command(const struct input *input, const struct recording *recording,
		       thread_index thread, struct interval interval);
