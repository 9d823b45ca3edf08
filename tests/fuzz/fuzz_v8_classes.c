/* The search for classes in JavaScript source. Bytes from 128 on stand for the keywords. */
#include <assert.h>
#include <string.h>

#include "runtime/v8/classes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const keywords[] = { "class ", "extends ", "class A{", "return" };
	struct v8_class_scan *scan = v8_class_scan_create();
	uint32_t length = 0;

	for (size_t i = 0; i < size; i++) {
		size_t keyword = data[i] - 128U;

		if (keyword < ARRAY_SIZE(keywords)) {
			for (const char *at = keywords[keyword]; *at; at++, length++)
				v8_class_scan_add(scan, *at);
		} else {
			v8_class_scan_add(scan, data[i] < 128 ? data[i] : data[i] << 8 | 0x28);
			length++;
		}
	}

	struct v8_classes classes = v8_class_scan_finish(scan);

	for (uint32_t position = 0; position < length; position++) {
		const char *name = v8_class_at(&classes, position);

		assert(!name || (*name && !strpbrk(name, "{ \n")));
	}
	assert(!v8_class_at(&classes, length));
	v8_classes_deinit(&classes);
	return 0;
}
