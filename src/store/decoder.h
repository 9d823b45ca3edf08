/* Turns the entries of inflated blocks back into records, trusting none of them. */
#pragma once

#include "store/record.h"
#include "store/wire.h"

struct decoder;

/* Definitions go into `catalog`, and the records' ids are its. Those of an earlier version of
 * the format come out as the present one's. */
struct decoder *decoder_create(struct catalog *catalog, uint32_t version);
void decoder_destroy(struct decoder *decoder);

/* Before a fresh block. */
void decoder_restart(struct decoder *decoder);

enum decoded {
	DECODED_RECORD,
	DECODED_DEFINITION,
	DECODED_UNKNOWN, /* a later release's entry, skipped */
	DECODED_INVALID,
};

/* Reads one entry. A record's ids, enums and times are in range. */
enum decoded decoder_next(struct decoder *decoder, struct cursor *cursor, struct record *record);
/* After DECODED_INVALID: what is wrong. */
const char *decoder_problem(const struct decoder *decoder);
