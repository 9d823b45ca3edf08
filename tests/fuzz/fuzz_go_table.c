/* Go's function table. The header is made up from the first bytes, so that most inputs get in. */
#include "stacks/elf/go_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
	HEADER_WORDS = 8,
	HEADER_SIZE = 8 + 8 * HEADER_WORDS
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint8_t versions[] = { 0xfa, 0xf0, 0xf1 };

	if (size < 1 + HEADER_WORDS)
		return 0;

	AUTO_FREE uint8_t *image = xcalloc(1, HEADER_SIZE + size);
	const uint8_t start[] = { versions[data[0] % 3], 0xff, 0xff, 0xff, 0, 0,
				  data[0] & 4 ? 4 : 1,   8 };

	memcpy(image, start, sizeof(start));
	for (size_t i = 0; i < HEADER_WORDS; i++)
		memcpy(image + 8 + 8 * i, &(int64_t){ data[1 + i] == 0xff ? -1 : data[1 + i] }, 8);
	memcpy(image + HEADER_SIZE, data, size);

	struct go_table *table = go_table_parse((struct bytes){ image, HEADER_SIZE + size }, 0,
						(struct bytes){ data, size });

	for (uint64_t address = 0; address < 1ULL << 32; address += address / 2 + 1) {
		struct go_location found[4];
		struct go_frame frame;

		go_table_frame(table, address, &frame);
		for (size_t i = go_table_locate(table, address, found, 4); i-- > 0;) {
			free(found[i].function);
			free(found[i].file);
		}
	}
	go_table_find_name(table, "main");
	go_table_destroy(table);
	return 0;
}
