/* When --keep-running writes its next file. The first trigger gets one at once. While more keep
 * coming, the pause between files doubles, and the triggers of one pause share a file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct snapshot_pace {
	uint64_t window_ns; /* of the flight buffer */
	uint64_t written_ns, pause_ns;
	char *first_cause; /* of the triggers that have no file yet */
	uint64_t later_count;
};

void snapshot_pace_deinit(struct snapshot_pace *pace);
/* Takes over the cause, which may be NULL. */
void snapshot_pace_add(struct snapshot_pace *pace, char *cause);
bool snapshot_pace_is_due(const struct snapshot_pace *pace, uint64_t now_ns);
/* The note for the file that is written now, or NULL if nothing waits. The caller frees it. */
char *snapshot_pace_take(struct snapshot_pace *pace, uint64_t now_ns);
