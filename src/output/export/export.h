/* Other tools' formats. Each holds all the time that `flame` shows for the same input. */
#pragma once

#include <stdio.h>

#include "analysis/scan/timeline.h"
#include "output/labels.h"

struct export_job {
	const struct input *input;
	FILE *out;
	bool to_pipe;     /* whoever reads `out` cannot seek in it */
	bool embed_names; /* perf: never leave the naming of a frame to its binary */
	/* Zeroed by the caller, who deinits it. Its recording is filled by every format. */
	struct timeline timeline;
	struct labels labels; /* of that recording */
};

/* Nothing is written unless the input could be read. Write errors stay in `out`. */
MUST_CHECK struct error *export_pprof(struct export_job *job); /* before compression */
MUST_CHECK struct error *export_perfetto(struct export_job *job);
MUST_CHECK struct error *export_firefox(struct export_job *job);
MUST_CHECK struct error *export_speedscope(struct export_job *job);
MUST_CHECK struct error *export_perf(struct export_job *job);
