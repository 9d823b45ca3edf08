#include "output/export/string_table.h"

#include "base/text.h"

uint32_t string_table_add(struct string_table *table, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	uint64_t key = hash_bytes(0, printable, strlen(printable));

	for (uint64_t found; (found = map_get(&table->index, key)); key++)
		if (!strcmp(table->texts.items[found - 1], printable))
			return found - 1;
	vec_push(&table->texts, TAKE(printable));
	map_put(&table->index, key, table->texts.count);
	return table->texts.count - 1;
}

void string_table_deinit(struct string_table *table)
{
	vec_for_each(text, &table->texts)
		free(*text);
	vec_deinit(&table->texts);
	map_deinit(&table->index);
}
