/* The file's outer layer: a header, then compressed blocks whose checksums form a chain, so that
 * a block that is missing, repeated or out of place shows too. */
#pragma once

#include "store/format.h"
#include "store/wire.h"

enum {
	BLOCK_HEADER_BYTES = 20
};

enum block_flag {
	BLOCK_FRESH = 1,  /* forget all definitions and predictions before reading it */
	BLOCK_CLOSES = 2, /* its last record is a CHECKPOINT or END */
};

struct block_header {
	uint32_t stored_bytes, inflated_bytes, flags, payload_crc;
};

/* Both return the chain's first value. */
uint32_t block_chain_start(const uint8_t header[FILE_HEADER_BYTES]);
uint32_t block_file_header(uint8_t header[FILE_HEADER_BYTES]);

struct block_packer;

struct block_packer *block_packer_create(void);
void block_packer_destroy(struct block_packer *packer);

/* Appends a block that is not yet chained. */
void block_pack(struct block_packer *packer, const byte_vec *content, uint32_t flags,
		byte_vec *out);
/* Chains whole blocks in place, for the file that they are about to join. */
void block_chain(byte_vec *blocks, uint32_t *chain);

struct block_header block_parse_header(const uint8_t *bytes);
/* Whether the header is whole and is the chain's next; if so, advances the chain. */
bool block_follows(const uint8_t *bytes, uint32_t *chain);
bool block_payload_is_whole(const struct block_header *header, const uint8_t *payload);
/* False unless it inflates to exactly the size stated. */
bool block_inflate(const struct block_header *header, const uint8_t *payload, byte_vec *content);
