/* What a file that begins in the middle of a recording must say first in order to stand alone. */
#pragma once

#include "store/rules.h"

struct preamble;

struct preamble *preamble_create(void);
void preamble_destroy(struct preamble *preamble);

/* Takes every record that the rules admitted. Memory follows what is live, not what has been. */
void preamble_observe(struct preamble *preamble, const struct record *record);
void preamble_move(struct preamble *preamble, const struct catalog *from, struct catalog *to);

/* Right after a checkpoint: the start of a file that begins there, up to that checkpoint. */
void preamble_replay(const struct preamble *preamble, const struct rules *rules,
		     void (*take)(void *context, const struct record *record), void *context);
