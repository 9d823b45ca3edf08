/* V8, as Node.js has it. It is in the executable or in libnode.
 *
 * The collector moves functions, so their names are taken at the event. Lines and inlined calls are
 * read here, if the function is still where it was. */
#include "base/text.h"
#include "runtime/runtime.h"
#include "runtime/v8/code.h"
#include "runtime/v8/objects.h"

#include "runtime/v8_frames.h"

enum {
	KEPT_BYTES_MOST = 32 << 20
};

struct v8 {
	struct v8_build build;
	uint64_t trampolines[2], trampoline_sizes[2];
	struct v8_scripts scripts;
	struct map codes;
	size_t code_bytes;
};

static enum attach_result attach(const struct runtime_file *file, struct memory *memory,
				 struct attachment *attachment)
{
	AUTO_FREE struct v8 *v8 = xcalloc(1, sizeof(*v8));
	enum attach_result result = v8_build_read(&v8->build, file, attachment);

	(void)memory;
	if (result != ATTACH_DONE)
		return result;
	v8->trampolines[0] =
		file->symbol(file, "Builtins_JSEntryTrampoline", &v8->trampoline_sizes[0]);
	v8->trampolines[1] =
		file->symbol(file, "Builtins_InterpreterEntryTrampoline", &v8->trampoline_sizes[1]);
	v8->build.layout.own_code = file->code_start;
	v8->build.layout.own_code_size = file->code_end - file->code_start;
	_Static_assert(sizeof(v8->build.layout) <= sizeof(attachment->walker.layout), "it fits");
	memcpy(attachment->walker.layout, &v8->build.layout, sizeof(v8->build.layout));
	attachment->walker.walker = RAW_WALKER_V8;
	attachment->state = TAKE(v8);
	return ATTACH_DONE;
}

static void forget(struct v8 *v8)
{
	map_for_each(entry, &v8->codes)
		v8_code_destroy(entry->pointer);
	map_deinit(&v8->codes);
	v8->code_bytes = 0;
	v8_scripts_deinit(&v8->scripts);
}

static void detach(void *v8)
{
	forget(v8);
	free(v8);
}

static inline void v8_search(void *memory, const struct v8_layout *layout, struct v8_walk *walk)
{
	__u64 words[V8_BLOCK_BYTES / 8];

	while (v8_search_step(memory, layout, walk, words))
		;
}

static inline bool v8_optimised_at(void *memory, const struct v8_layout *layout,
				   struct v8_walk *walk, __u64 pc)
{
	return v8_read_optimised_at(memory, layout, walk, pc);
}

/* Once a thread has run on, the collector may have put another closure where its copied stack
 * points. So the code that the frame was running must be that closure's. */
static bool is_confirmed(const struct v8_layout *layout, struct memory *memory,
			 const struct v8_walk *walk)
{
	uint64_t shared = walk->found.code;

	if (!v8_is_pointer(shared) || walk->found.position & V8_IN_BASELINE_CODE)
		return true;
	if (walk->found.position == V8_NO_POSITION)
		return !v8_script(memory, layout, shared);
	return walk->slots.bytecode == v8_bytecode_of(layout, memory, shared);
}

static size_t walk_thread(void *state, struct memory *memory, const struct managed_thread *thread,
			  struct raw_managed_frame *frames)
{
	const struct v8_layout *layout = &((struct v8 *)state)->build.layout;
	struct v8_walk walk = { 0 };
	size_t count = 0;

	if (!thread->frame_count)
		return 0;
	walk.leaf_pc = thread->frames[0].address;
	walk.leaf_sp = thread->frames[0].sp;
	walk.bytecode_register = thread->registers[V8_BYTECODE_REGISTER];
	walk.offset_register = thread->registers[V8_OFFSET_REGISTER];
	if (v8_begin(memory, layout, &walk))
		frames[count++] = walk.found;
	for (size_t i = 0; i < V8_WALK_STEPS; i++) {
		if (!walk.is_following) {
			if (i + 1 >= thread->frame_count)
				break;
			walk.sp = thread->frames[i].sp;
			walk.fp = thread->frames[i + 1].sp - 16;
		}
		if (!walk.fp)
			break;
		if (!v8_step(memory, layout, &walk))
			continue;
		if (!thread->is_waiting && !is_confirmed(layout, memory, &walk))
			walk.found = (struct raw_managed_frame){ .code = 0,
								 .position = RAW_CODE_UNKNOWN,
								 .place = walk.found.place };
		if (count == RAW_MANAGED_FRAMES_MAX - 1) {
			frames[count++] = (struct raw_managed_frame){ .position = RAW_CODE_CUT };
			break;
		}
		frames[count++] = walk.found;
	}
	return count;
}

static size_t describe(void *state, struct memory *memory, const struct raw_managed_frame *frame,
		       void *bytes)
{
	const struct v8_layout *layout = &((struct v8 *)state)->build.layout;

	for (int i = 0; i < V8_READ_ATTEMPTS; i++) {
		uint64_t shared = v8_frame_shared(layout, memory, frame);
		size_t size = v8_function_describe(layout, memory, shared, bytes);

		if (v8_confirm(memory))
			return size;
	}
	return 0;
}

static size_t locate(void *state, struct memory *memory, const struct raw_managed_frame *frame,
		     struct description description, struct managed_location *locations,
		     size_t capacity)
{
	struct v8 *v8 = state;
	uint64_t key = hash_mix(hash_mix(0, frame->code),
				key_of_two(frame->check, frame->position & V8_IN_BASELINE_CODE));

	if (frame->code == V8_REGEXP_CODE) {
		*locations = (struct managed_location){ .name = "(regular expression)",
							.traits.layer = LAYER_RUNTIME };
		return 1;
	}
	if (v8->code_bytes + v8->scripts.bytes > KEPT_BYTES_MOST)
		forget(v8);

	struct v8_code *code = map_get_pointer(&v8->codes, key);

	if (!code) {
		code = v8_code_read(&v8->build, &v8->scripts, memory, frame, description);
		if (!code)
			return 0;
		map_put_pointer(&v8->codes, key, code);
		v8->code_bytes += v8_code_bytes(code);
	}
	return v8_code_locate(code, frame, locations, capacity);
}

static bool runs_frames(void *state, uint64_t address)
{
	const struct v8 *v8 = state;

	return address - v8->trampolines[0] < v8->trampoline_sizes[0] ||
	       address - v8->trampolines[1] < v8->trampoline_sizes[1];
}

static const struct runtime_reader reader = {
	.other_machine_note = "Node.js is read only on x86-64, so its JavaScript functions have "
			      "names only if it runs with --perf-basic-prof",
	.attach = attach,
	.detach = detach,
	.walk = walk_thread,
	.describe = describe,
	.locate = locate,
	.runs_frames = runs_frames,
};

static struct frame_traits classify(const struct function *function)
{
	if (runtime_of_module(function->module) != RUNTIME_V8)
		return (struct frame_traits){ 0 };
	return (struct frame_traits){
		.layer = LAYER_RUNTIME,
		.role = STARTS_WITH_ANY(function->name, "Builtins_") ? ROLE_INTERPRETER
			: STARTS_WITH_ANY(function->name, "v8::internal::Heap::CollectGarbage")
				? ROLE_PAUSE
				: 0,
	};
}

const struct runtime_info v8_runtime = {
	.name = "v8",
	.modules = (const char *const[]){ "node", "nodejs", "libnode.so*", NULL },
	.classify = classify,
	.reader = &reader,
	.blind_spot = "Node.js: a pending promise or callback holds no thread, so its wait shows "
		      "only as the event loop's",
};
