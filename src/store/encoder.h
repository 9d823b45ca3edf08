/* Turns records into blocks, defining each name, frame and stack where it is first used. */
#pragma once

#include "store/record.h"
#include "store/wire.h"

struct encoder;

/* Finished blocks, not yet chained, are appended to *out, which the caller may empty. */
struct encoder *encoder_create(struct catalog *catalog, byte_vec *out);
void encoder_destroy(struct encoder *encoder);

/* Takes any values as they are. A CHECKPOINT or END finishes a block. */
void encoder_put(struct encoder *encoder, const struct record *record);

/* Finishes the block. Later ones depend on nothing before them, and use `catalog`. */
void encoder_restart(struct encoder *encoder, struct catalog *catalog);
