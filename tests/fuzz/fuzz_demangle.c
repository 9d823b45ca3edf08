/* Symbol names are the target's to choose. */
#include <assert.h>

#include "stacks/elf/bytes.h"
#include "stacks/symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const prefixes[] = { "", "_Z", "_ZN", "_R", "_RINvC1a1b" };

	if (!size)
		return 0;

	AUTO_FREE char *rest = bytes_string((struct bytes){ data, size }, 1);
	AUTO_FREE char *symbol = xasprintf("%s%s", prefixes[data[0] % ARRAY_SIZE(prefixes)], rest);
	AUTO_FREE char *name = demangle(symbol);
	AUTO_FREE char *full_name = demangle_fully(symbol);

	assert(!*name == !*symbol && strlen(full_name) <= NAME_LENGTH_LIMIT);
	return 0;
}
