/* Maglev, the middle one of V8's compilers, writes no table of positions. But for each call it
 * notes the interpreter's frames that would replace the optimised one. */
#pragma once

#include "runtime/v8/layout.h"
#include "runtime/v8/objects.h"

enum {
	MAGLEV_FRAMES_MOST = 24
};

struct maglev_safepoint {
	uint32_t return_offset;
	uint32_t exit_offset; /* where the call returns instead, once the code is given up */
	struct maglev_frame {
		int32_t literal, bytecode_offset;
	} frames[MAGLEV_FRAMES_MOST]; /* outermost first */
	size_t frame_count;
};

typedef bool maglev_visitor(void *context, const struct maglev_safepoint *safepoint);

/* Only in Node.js 24. Earlier versions do not use it. */
bool maglev_has_compiled(const struct v8_build *build, struct memory *memory,
			 const struct v8_optimised *optimised);
/* In the order of the code. False if the tables make no sense, or the visitor says so. */
bool maglev_each_safepoint(const struct v8_layout *layout, struct memory *memory,
			   const struct v8_optimised *optimised, maglev_visitor *visit,
			   void *context);
