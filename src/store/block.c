#include "store/block.h"

#include <assert.h>
#include <libdeflate.h>
#include <zlib.h>

enum {
	AT_STORED_BYTES = 0,
	AT_INFLATED_BYTES = 4,
	AT_FLAGS = 8,
	AT_PAYLOAD_CRC = 12,
	AT_CHAIN = 16,
	/* Higher levels save a few percent for twice the time. */
	DEFLATE_LEVEL = 1,
};

struct block_packer {
	struct libdeflate_compressor *compressor;
};

uint32_t block_chain_start(const uint8_t header[FILE_HEADER_BYTES])
{
	return crc32(0, header, FILE_HEADER_BYTES);
}

uint32_t block_file_header(uint8_t header[FILE_HEADER_BYTES])
{
	static const char magic[MAGIC_BYTES + 1] = FORMAT_MAGIC;

	memcpy(header, magic, MAGIC_BYTES);
	wire_put_u32(header + MAGIC_BYTES, FORMAT_VERSION);
	return block_chain_start(header);
}

static void *zlib_allocate(void *context, unsigned count, unsigned size)
{
	(void)context;
	return xcalloc(count, size);
}

static void zlib_free(void *context, void *memory)
{
	(void)context;
	free(memory);
}

struct block_packer *block_packer_create(void)
{
	struct block_packer *packer = xcalloc(1, sizeof(*packer));

	packer->compressor = libdeflate_alloc_compressor(DEFLATE_LEVEL);
	if (!packer->compressor)
		abort();
	return packer;
}

void block_packer_destroy(struct block_packer *packer)
{
	if (packer)
		libdeflate_free_compressor(packer->compressor);
	free(packer);
}

/* Huffman codes take at least a bit a byte, which keeps any content within the limit. */
static size_t deflate_without_repeats(const byte_vec *content, uint8_t *out, size_t room)
{
	enum {
		MEMORY_LEVEL = 8
	};
	z_stream stream = { .next_in = content->items,
			    .avail_in = content->count,
			    .next_out = out,
			    .avail_out = room,
			    .zalloc = zlib_allocate,
			    .zfree = zlib_free };

	/* Allocation cannot fail, and the room is more than any content needs. */
	if (deflateInit2(&stream, DEFLATE_LEVEL, Z_DEFLATED, MAX_WBITS, MEMORY_LEVEL,
			 Z_HUFFMAN_ONLY) != Z_OK ||
	    deflate(&stream, Z_FINISH) != Z_STREAM_END)
		abort();
	deflateEnd(&stream);
	return room - stream.avail_out;
}

void block_pack(struct block_packer *packer, const byte_vec *content, uint32_t flags, byte_vec *out)
{
	size_t room = content->count + content->count / 8 + 128;

	assert(content->count <= BLOCK_BYTES_LIMIT);
	vec_reserve(out, out->count + BLOCK_HEADER_BYTES + room);

	uint8_t *header = out->items + out->count, *payload = header + BLOCK_HEADER_BYTES;
	size_t stored = libdeflate_zlib_compress(packer->compressor, content->items, content->count,
						 payload, room);

	if (!stored || content->count > stored * INFLATION_LIMIT)
		stored = deflate_without_repeats(content, payload, room);
	wire_put_u32(header + AT_STORED_BYTES, stored);
	wire_put_u32(header + AT_INFLATED_BYTES, content->count);
	wire_put_u32(header + AT_FLAGS, flags);
	wire_put_u32(header + AT_PAYLOAD_CRC, libdeflate_crc32(0, payload, stored));
	wire_put_u32(header + AT_CHAIN, 0);
	out->count += BLOCK_HEADER_BYTES + stored;
}

void block_chain(byte_vec *blocks, uint32_t *chain)
{
	for (size_t at = 0; at < blocks->count;) {
		uint8_t *header = blocks->items + at;

		*chain = crc32(*chain, header, AT_CHAIN);
		wire_put_u32(header + AT_CHAIN, *chain);
		at += BLOCK_HEADER_BYTES + wire_get_u32(header + AT_STORED_BYTES);
	}
}

struct block_header block_parse_header(const uint8_t *bytes)
{
	return (struct block_header){
		.stored_bytes = wire_get_u32(bytes + AT_STORED_BYTES),
		.inflated_bytes = wire_get_u32(bytes + AT_INFLATED_BYTES),
		.flags = wire_get_u32(bytes + AT_FLAGS),
		.payload_crc = wire_get_u32(bytes + AT_PAYLOAD_CRC),
	};
}

bool block_follows(const uint8_t *bytes, uint32_t *chain)
{
	uint32_t next = crc32(*chain, bytes, AT_CHAIN);

	if (next != wire_get_u32(bytes + AT_CHAIN))
		return false;
	*chain = next;
	return true;
}

bool block_payload_is_whole(const struct block_header *header, const uint8_t *payload)
{
	return libdeflate_crc32(0, payload, header->stored_bytes) == header->payload_crc;
}

/* libdeflate takes half the time of zlib. */
bool block_inflate(const struct block_header *header, const uint8_t *payload, byte_vec *content)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	size_t stored = 0;

	if (!inflater)
		out_of_memory();
	vec_reserve(content, header->inflated_bytes + 1);
	content->count = header->inflated_bytes;

	enum libdeflate_result result =
		libdeflate_zlib_decompress_ex(inflater, payload, header->stored_bytes,
					      content->items, content->count, &stored, NULL);

	libdeflate_free_decompressor(inflater);
	return result == LIBDEFLATE_SUCCESS && stored == header->stored_bytes;
}
