/* The recorder's way through the frames of generated code. See struct runtime_reader. */
#pragma once

#include "runtime/reader.h"

enum generated_step jvm_step_out(void *state, struct memory *memory, const __u64 *registers,
				 struct native_frame *frame);
size_t jvm_walk_copy(void *state, struct memory *memory, const struct managed_thread *thread,
		     struct raw_managed_frame *frames);
size_t jvm_locate(void *state, struct memory *memory, const struct raw_managed_frame *frame,
		  struct description description, struct managed_location *locations,
		  size_t capacity);
bool jvm_name_stub(void *state, struct memory *memory, uint64_t address, char *name, size_t size);
