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

struct export_format {
	const char *name;
	/* Nothing is written unless the input could be read. Write errors stay in `out`. */
	struct error *(*write)(struct export_job *job);
	bool binary;
	bool compressed;            /* always, by the caller */
	bool may_omit_names;        /* unless job.embed_names */
	const char *other_names[2]; /* what people may know it as; only for suggestions */
};

/* To add one, define export_NAME() and give it a row: the words before it in a list of all, its
 * name, and the rest of its struct export_format. */
/* clang-format off */
#define EACH_EXPORT(X) \
	X("", pprof, .binary = true, .compressed = true, .other_names = { "proto", "pb.gz" }) \
	X(", ", otlp, .binary = true, .other_names = { "otel", "opentelemetry" }) \
	X(", ", perfetto, .other_names = { "chrome", "trace" }) \
	X(", ", firefox, .other_names = { "gecko" }) \
	X(", ", speedscope) \
	X(" or ", perf, .binary = true, .may_omit_names = true, .other_names = { "perf.data" })
/* clang-format on */

#define EXPORT_LISTED(lead, id, ...) lead #id
#define EXPORT_FORMAT(lead, id, ...) { .name = #id, .write = export_##id, __VA_ARGS__ },
#define EXPORT_DECLARATION(lead, id, ...)                                                          \
	MUST_CHECK struct error *export_##id(struct export_job *job);

EACH_EXPORT(EXPORT_DECLARATION)
