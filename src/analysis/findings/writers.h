/* What writes each sort of finding. */
#pragma once

#include "analysis/findings/explanation.h"

struct writer {
	struct findings *findings;
	const struct summary *summary;
	const struct wait_graph *graph;
	const struct recording *recording;
	const struct input *input;
	struct stepper *stepper;
};

/* Takes the title. The pointer lasts until the next one is added. */
static inline struct finding *writer_add(const struct writer *writer, const char *kind, char *title)
{
	struct finding *finding = vec_add(&writer->findings->list);

	*finding = (struct finding){ .kind = kind, .title = title, .thread = NO_THREAD };
	return finding;
}

void write_deadlock(const struct writer *writer, const struct deadlock *deadlock);
void write_hang(const struct writer *writer, const struct explanation *explanation);
void write_delay(const struct writer *writer, const struct explanation *explanation);
/* That nothing is wrong, or that the recording cannot tell. */
void write_quiet(const struct writer *writer, const delay_vec *delays);

/* Points the finding, and its command, at where the delay shows best. */
void point_at_worst(const struct writer *writer, struct finding *finding,
		    const struct explanation *explanation);
/* "requests to tcp 127.0.0.1:80", "calls of f". The caller frees it. */
char *word_instances(const struct writer *writer, const struct subject *subject);
void say_launch(const struct writer *writer, struct finding *finding);
