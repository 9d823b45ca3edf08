/* V8 exports "v8dbg_" constants for debuggers. They give the objects' types, but omit most offsets
 * and have some of the others wrong. So those are listed here; a line of Node.js keeps its V8. */
#include "runtime/v8/layout.h"

#include <stdio.h>

#include "base/memory.h"

#define ITEM(index) (V8_ARRAY_ITEMS + 8 * (index))

#define BEFORE_13                                                                                  \
	.shared_name = 16, .shared_script = 32, .shared_number = 52, .scope_flags = 12,            \
	.scope_variables = 32, .code_flags = 48, .deopt_literals = ITEM(2),                        \
	.deopt_number = ITEM(5), .deopt_shared = ITEM(6), .deopt_inlinings = ITEM(7)

static const struct version {
	int32_t major, minor;
	struct v8_layout layout;
} versions[] = {
	/* Node.js 18, 20, 22 and 24. */
	{ 10,
	  2,
	  { BEFORE_13, .function_shared = 24, .bytecode_positions = 32, .bytecode_start = 54,
	    .stream_start = 128, .code_deopt = 16, .code_positions = 24, .code_size = 40 } },
	{ 11,
	  3,
	  { BEFORE_13, .function_shared = 24, .bytecode_positions = 32, .bytecode_start = 54,
	    .stream_code = 8, .stream_start = 16, .code_deopt = 16, .code_positions = 24,
	    .code_start = 40, .code_size = 56 } },
	{ 12,
	  4,
	  { BEFORE_13, .function_shared = 32, .bytecode_positions = 24, .bytecode_start = 64,
	    .stream_code = 8, .stream_start = 32, .code_deopt = 8, .code_positions = 16,
	    .code_start = 40, .code_size = 52 } },
	{ 13,
	  6,
	  { .shared_name = 24,
	    .shared_script = 40,
	    .shared_number = 60,
	    .scope_flags = 8,
	    .scope_start = 32,
	    .scope_variables = 48,
	    .code_flags = 52,
	    .module_scope = 5,
	    .deopt_literals = ITEM(3),
	    .deopt_number = ITEM(6),
	    .deopt_shared = ITEM(7),
	    .deopt_inlinings = ITEM(8),
	    .wrapper_shared = 8,
	    .function_shared = 32,
	    .bytecode_positions = 24,
	    .bytecode_start = 64,
	    .stream_code = 8,
	    .stream_start = 32,
	    .code_deopt = 8,
	    .code_positions = 16,
	    .code_start = 40,
	    .code_size = 56,
	    .entry_has_fast_call = true } },
};

/* 0 if there is none. */
static int32_t constant(const struct runtime_file *file, const char *name)
{
	uint64_t address = file->symbol(file, name, NULL);
	int32_t value;

	return address && file->contents->read(file->contents, address, &value, sizeof(value))
		       ? value
		       : 0;
}

#define DEBUG_CONSTANT(name) constant(file, "v8dbg_" name)
#define TYPE(name) DEBUG_CONSTANT("type_" name "_TYPE")

static bool read_types(struct v8_layout *layout, const struct runtime_file *file)
{
	/* The constructors of classes, promises and arrays have types of their own. */
	enum {
		MORE_FUNCTION_TYPES = 16
	};

	layout->first_function_type = TYPE("JSFunction__JS_FUNCTION");
	layout->last_function_type = layout->first_function_type + MORE_FUNCTION_TYPES;
	layout->first_context_type = DEBUG_CONSTANT("FirstContextType");
	layout->last_context_type = DEBUG_CONSTANT("LastContextType");
	layout->shared_type = TYPE("SharedFunctionInfo__SHARED_FUNCTION_INFO");
	layout->scope_type = TYPE("ScopeInfo__SCOPE_INFO");
	layout->script_type = TYPE("Script__SCRIPT");
	layout->debug_info_type = TYPE("DebugInfo__DEBUG_INFO");
	layout->bytecode_type = TYPE("BytecodeArray__BYTECODE_ARRAY");
	layout->code_type = TYPE("Code__CODE");
	layout->stream_type = TYPE("InstructionStream__INSTRUCTION_STREAM") ?: layout->code_type;
	layout->deopt_type = layout->wrapper_shared ? TYPE("ProtectedFixedArray__PROTECTED_FIXED_ARRAY") : TYPE("TrustedFixedArray__TRUSTED_FIXED_ARRAY") ?: TYPE("FixedArray__FIXED_ARRAY");
	layout->byte_array_type = TYPE("ByteArray__BYTE_ARRAY");
	layout->trusted_byte_array_type =
		TYPE("TrustedByteArray__TRUSTED_BYTE_ARRAY") ?: layout->byte_array_type;
	return DEBUG_CONSTANT("TaggedSize") == 8 && layout->first_function_type &&
	       layout->first_context_type && layout->shared_type && layout->scope_type &&
	       layout->script_type && layout->bytecode_type && layout->code_type;
}

static void read_bytecode_sizes(struct v8_build *build, const struct runtime_file *file)
{
	uint64_t size = 0,
		 address = file->symbol(
			 file, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", &size);

	if (address && size <= sizeof(build->bytecode_sizes) &&
	    file->contents->read(file->contents, address, build->bytecode_sizes, size))
		build->bytecode_count = size / 3;
}

enum attach_result v8_build_read(struct v8_build *build, const struct runtime_file *file,
				 struct attachment *attachment)
{
	int32_t major = constant(file, "_ZN2v88internal7Version6major_E");
	int32_t minor = constant(file, "_ZN2v88internal7Version6minor_E");

	if (!major && !DEBUG_CONSTANT("HeapObjectTag"))
		return ATTACH_NOT_HERE;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		*build = (struct v8_build){ .layout = versions[i].layout, .major = major };
		if (versions[i].major == major && versions[i].minor == minor &&
		    read_types(&build->layout, file)) {
			read_bytecode_sizes(build, file);
			return ATTACH_DONE;
		}
	}
	snprintf(
		attachment->note, sizeof(attachment->note),
		"This build of Node.js (V8 %d.%d) is not supported, so its stacks have only native "
		"frames. offcpu reads Node.js 18, 20, 22 and 24 without pointer compression",
		major, minor);
	return ATTACH_UNSUPPORTED;
}
