/* Finds a HotSpot JVM's layout, and hands out its reader. hotspot.h says how it is read. */
#include <stdio.h>

#include "runtime/jvm/frames.h"
#include "runtime/jvm/hotspot.h"
#include "runtime/jvm/names.h"
#include "runtime/jvm/pauses.h"
#include "runtime/jvm/threads.h"

#define NEEDS_PERF_MAP                                                                             \
	"its Java methods have names only if it writes a perf map and keeps frame pointers"

_Static_assert(sizeof(struct jvm_layout) <= sizeof(__u64) * RAW_LAYOUT_WORDS, "it fits");

/* Returns false until the JVM has made its code cache and its interpreter. */
static bool find_code(struct hotspot *hotspot, struct memory *memory)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct jvm_layout *layout = &hotspot->layout;
	uint64_t list = read_u64(memory, vm->code_heaps), queue = read_u64(memory, vm->interpreter);
	uint32_t count = read_u32(memory, list + vm->list_length);

	for (uint32_t i = 0; i < count && i < JVM_HEAPS_MAX; i++) {
		uint64_t heap =
			read_u64(memory, read_u64(memory, list + vm->list_items) + 8ULL * i);

		layout->heaps[i] = (struct jvm_heap){
			.start = read_u64(memory, heap + vm->heap_memory + vm->space_low),
			.end = read_u64(memory, heap + vm->heap_memory + vm->space_high),
			.segment_map = read_u64(memory, heap + vm->heap_segment_map + vm->space_low)
		};
		layout->segment_shift = read_u32(memory, heap + vm->heap_segment_shift);
	}
	layout->code_start = read_u64(memory, vm->code_low);
	layout->code_size = read_u64(memory, vm->code_high) - layout->code_start;
	layout->interpreter = read_u64(memory, queue + vm->queue_buffer);
	layout->interpreter_size = read_u32(memory, queue + vm->queue_limit);
	layout->call_stub_return = read_u64(memory, vm->call_stub_return);
	return count && layout->interpreter && layout->call_stub_return;
}

static void describe_blobs(struct hotspot *hotspot)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct jvm_layout *layout = &hotspot->layout;

	layout->has_relative_blobs = vm->nmethod_immutable;
	layout->block_header_size = vm->block_size;
	layout->nmethod_size = vm->nmethod_size;
	layout->header_size = vm->blob_header_size;
	layout->frame_size = vm->blob_frame_size;
	layout->frame_complete = vm->blob_frame_complete;
	layout->code_begin = vm->blob_code;
	layout->stubs = vm->nmethod_stubs;
	layout->compile_id = vm->nmethod_id;
	layout->deopt_handler = vm->nmethod_deopt;
	layout->deopt_mh_handler = vm->nmethod_deopt_mh;
	layout->original_pc = vm->nmethod_original_pc;
	layout->call_wrapper = (int16_t)vm->call_wrapper_slot;
}

/* Without jstat's counters, any collection may have unloaded classes. */
static void watch_unloading(struct hotspot *hotspot, struct memory *memory)
{
	const struct vm_structs *vm = &hotspot->vm;

	hotspot->layout.unloaded_classes =
		vm_counter(vm, memory, "java.cls.unloadedClasses")
			?: read_u64(memory, vm->java_heap) + vm->java_heap_collections;
	hotspot_generation(hotspot, memory);
}

static enum attach_result find_layout(const struct runtime_file *file, struct memory *memory,
				      struct hotspot *hotspot)
{
	enum attach_result result = vm_structs_read(file, memory, &hotspot->vm, &hotspot->version);

	if (result != ATTACH_DONE)
		return result;
	/* The JVM makes them in this order, and pages are kept once they have been read. */
	if (!read_u64(memory, hotspot->vm.thread_klass) || !find_code(hotspot, memory) ||
	    !jvm_threads_init(hotspot, memory))
		return ATTACH_LATER;
	describe_blobs(hotspot);
	watch_unloading(hotspot, memory);
	jvm_pauses_init(hotspot, file, memory);
	return ATTACH_DONE;
}

static void detach(void *state)
{
	hotspot_forget(state);
	jvm_threads_forget(state);
	free(state);
}

static enum attach_result attach(const struct runtime_file *file, struct memory *memory,
				 struct attachment *attachment)
{
	struct hotspot *hotspot = xcalloc(1, sizeof(*hotspot));
	enum attach_result result = find_layout(file, memory, hotspot);

	if (result != ATTACH_DONE) {
		snprintf(attachment->note, sizeof(attachment->note),
			 "A JVM is not HotSpot 17, 21 or 25, so " NEEDS_PERF_MAP);
		detach(hotspot);
		return result;
	}
	attachment->state = hotspot;
	attachment->walker.walker = RAW_WALKER_JVM;
	memcpy(attachment->walker.layout, &hotspot->layout, sizeof(hotspot->layout));
	return ATTACH_DONE;
}

static const struct runtime_reader reader = {
	.other_machine_note = "A JVM is read only on x86-64, so " NEEDS_PERF_MAP,
	.attach = attach,
	.detach = detach,
	.step_out = jvm_step_out,
	.name_stub = jvm_name_stub,
	.walk = jvm_walk_copy,
	.locate = jvm_locate,
	.thread_name = jvm_thread_name,
	.find_lock = jvm_find_lock,
	.name_lock = jvm_name_lock,
	.find_pause = jvm_find_pause,
};

const struct runtime_info jvm_runtime = {
	.name = "jvm",
	.modules = (const char *const[]){ "libjvm.so", NULL },
	.classify = jvm_classify,
	.reader = &reader,
	.scheduler = "java.lang.VirtualThread.",
};
