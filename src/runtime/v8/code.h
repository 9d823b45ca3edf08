/* A function's bytecode or machine code, read once: which line each part of it belongs to, and
 * which inlined calls. */
#pragma once

#include "runtime/v8/function.h"

struct v8_code;

/* NULL without a description. Code that has moved or is gone gives the described function, and an
 * unknown one for any inlined into it. The result points into `scripts`. */
struct v8_code *v8_code_read(const struct v8_build *build, struct v8_scripts *scripts,
			     struct memory *memory, const struct raw_managed_frame *frame,
			     struct description description);
void v8_code_destroy(struct v8_code *code);
size_t v8_code_bytes(const struct v8_code *code);

/* 0 if the function has none. */
uint64_t v8_bytecode_of(const struct v8_layout *layout, struct memory *memory, uint64_t shared);
/* The frame's shared object, or 0 if its check fails. */
uint64_t v8_frame_shared(const struct v8_layout *layout, struct memory *memory,
			 const struct raw_managed_frame *frame);
/* As a runtime_reader's locate(). */
size_t v8_code_locate(const struct v8_code *code, const struct raw_managed_frame *frame,
		      struct managed_location *locations, size_t capacity);
