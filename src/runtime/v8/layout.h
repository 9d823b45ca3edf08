/* Where a version of V8 keeps what. */
#pragma once

#include "runtime/reader.h"

#include "runtime/v8_layout.h"

struct v8_build {
	struct v8_layout layout;
	/* By the scale of the operands, then by opcode. The count is 0 if the file does not tell.
	 */
	uint8_t bytecode_sizes[3 * 256];
	size_t bytecode_count;
	int32_t major;
};

/* Writes the attachment's note if the version is not supported. */
enum attach_result v8_build_read(struct v8_build *build, const struct runtime_file *file,
				 struct attachment *attachment);
