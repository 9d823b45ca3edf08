#include "runtime/jvm/threads.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "runtime/jvm/metadata.h"

enum {
	THREADS_MOST = 1 << 16,
	ENDED_THREADS_KEPT = 256,
	LOCKS_MOST = 8
};

static void find_object_layout(struct hotspot *hotspot, struct memory *memory)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct jvm_layout *layout = &hotspot->layout;

	layout->has_narrow_oops = vm_flag(vm, memory, "UseCompressedOops");
	layout->has_colored_oops = vm_flag(vm, memory, "UseZGC") &&
				   (hotspot->version > 21 || vm_flag(vm, memory, "ZGenerational"));
	layout->oop_base = read_u64(memory, vm->oop_base);
	layout->oop_shift = read_u32(memory, vm->oop_shift);
	layout->mirrored_klass = read_u32(memory, vm->mirrored_klass);
	hotspot->has_narrow_klasses = vm_flag(vm, memory, "UseCompressedClassPointers");
	hotspot->has_compact_headers = vm_flag(vm, memory, "UseCompactObjectHeaders");
	hotspot->klass_base = read_u64(memory, vm->klass_base);
	hotspot->klass_shift = read_u32(memory, vm->klass_shift) % 64;
	layout->klass = hotspot->has_compact_headers ? 0 : vm->object_klass;
	/* An array's length comes right after the header. */
	hotspot->array_length = hotspot->has_compact_headers
					? 8
					: vm->object_klass + (hotspot->has_narrow_klasses ? 4 : 8);
}

bool jvm_threads_init(struct hotspot *hotspot, struct memory *memory)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct jvm_layout *layout = &hotspot->layout;
	uint64_t thread = read_u64(memory, vm->thread_klass);
	uint64_t string = read_u64(memory, vm->string_klass);

	find_object_layout(hotspot, memory);
	layout->thread_size = vm->thread_size;
	layout->thread_object = vm->thread_object;
	layout->pending_monitor = vm->thread_monitor;
	layout->monitor_object = vm->monitor_object;
	layout->park_blocker = klass_field(hotspot, memory, thread, "parkBlocker");
	hotspot->thread_name = klass_field(hotspot, memory, thread, "name");
	hotspot->thread_address = klass_field(hotspot, memory, thread, "eetop");
	hotspot->string_bytes = klass_field(hotspot, memory, string, "value");
	hotspot->string_coder = klass_field(hotspot, memory, string, "coder");
	return hotspot->thread_name && hotspot->string_bytes;
}

void jvm_threads_forget(struct hotspot *hotspot)
{
	map_for_each(entry, &hotspot->threads)
		free(entry->pointer);
	map_deinit(&hotspot->threads);
}

static uint32_t tid_of(const struct hotspot *hotspot, struct memory *memory, uint64_t thread)
{
	const struct vm_structs *vm = &hotspot->vm;

	return read_u32(memory, read_u64(memory, thread + vm->thread_os) + vm->os_thread_id);
}

/* New threads are at the end of the JVM's list, so this stops at the first that is known. */
static void learn_threads(struct hotspot *hotspot, struct memory *memory)
{
	const struct vm_structs *vm = &hotspot->vm;
	uint64_t list = read_u64(memory, vm->threads);
	uint64_t items = read_u64(memory, list + vm->threads_items);
	uint32_t count = MIN(read_u32(memory, list + vm->threads_length), THREADS_MOST);

	if (hotspot->threads.count > 2 * count + ENDED_THREADS_KEPT)
		jvm_threads_forget(hotspot);
	while (count--) {
		uint64_t address = read_u64(memory, items + 8ULL * count);
		uint64_t top = read_u64(memory, address + vm->thread_stack_top);
		uint32_t tid = tid_of(hotspot, memory, address);
		struct java_thread *thread = map_get_pointer(&hotspot->threads, tid);

		if (!tid || (thread && thread->address == address))
			break;
		thread = thread ?: xcalloc(1, sizeof(*thread));
		*thread = (struct java_thread){
			.address = address,
			.stack_low = top - read_u64(memory, address + vm->thread_stack_size),
			.stack_top = top,
			.pthread = read_u64(memory, read_u64(memory, address + vm->thread_os) +
							    vm->os_pthread),
			.tid = tid
		};
		map_put_pointer(&hotspot->threads, tid, thread);
	}
}

typedef bool thread_test(const struct hotspot *hotspot, struct memory *memory,
			 const struct java_thread *thread, uint64_t wanted);

/* Of the living ones. */
static const struct java_thread *find_thread(struct hotspot *hotspot, struct memory *memory,
					     thread_test *test, uint64_t wanted)
{
	learn_threads(hotspot, memory);
	map_for_each(entry, &hotspot->threads) {
		const struct java_thread *thread = entry->pointer;

		if (test(hotspot, memory, thread, wanted) &&
		    tid_of(hotspot, memory, thread->address) == thread->tid)
			return thread;
	}
	return NULL;
}

#define THREAD_TEST(name, condition)                                                               \
	static bool name(const struct hotspot *hotspot, struct memory *memory,                     \
			 const struct java_thread *thread, uint64_t wanted)                        \
	{                                                                                          \
		(void)hotspot, (void)memory;                                                       \
		return condition;                                                                  \
	}

THREAD_TEST(has_on_stack, wanted >= thread->stack_low && wanted < thread->stack_top)
THREAD_TEST(is_at, thread->address == wanted)
THREAD_TEST(is_pthread, thread->pthread == wanted)
THREAD_TEST(has_owner_id, read_u64(memory, thread->address + hotspot->vm.thread_owner_id) == wanted)

/* A thread lists the objects that it locked while nobody else wanted them. */
static bool has_locked(const struct hotspot *hotspot, struct memory *memory,
		       const struct java_thread *thread, uint64_t object)
{
	const struct vm_structs *vm = &hotspot->vm;
	uint64_t locks = thread->address + vm->thread_locks;
	uint64_t top = thread->address + read_u32(memory, locks + vm->locks_top);

	for (uint64_t i = 0; i < LOCKS_MOST && locks + vm->locks_base + 8 * i < top; i++)
		if (read_u64(memory, locks + vm->locks_base + 8 * i) == object)
			return true;
	return false;
}

static uint64_t klass_of_word(const struct hotspot *hotspot, uint64_t word)
{
	if (!hotspot->has_narrow_klasses)
		return word;
	word = hotspot->has_compact_headers ? word >> hotspot->vm.mark_klass_shift % 64
					    : (uint32_t)word;
	return hotspot->klass_base + (word << hotspot->klass_shift);
}

static uint64_t klass_of(const struct hotspot *hotspot, struct memory *memory, uint64_t object)
{
	return klass_of_word(hotspot, read_u64(memory, object + hotspot->layout.klass));
}

static bool read_string(const struct hotspot *hotspot, struct memory *memory, uint64_t string,
			char text[THREAD_NAME_SIZE])
{
	const struct vm_structs *vm = &hotspot->vm;
	uint64_t array = jvm_reference(&hotspot->layout, memory, string, hotspot->string_bytes);
	uint32_t layout = read_u32(memory, klass_of(hotspot, memory, array) + vm->klass_layout);
	uint64_t bytes = array + (uint8_t)(layout >> vm->klass_header_shift % 32);
	uint32_t size = read_u32(memory, array + hotspot->array_length);
	size_t width = read_number(memory, string + hotspot->string_coder, 1) ? 2 : 1, used = 0;

	if (!array || klass_of(hotspot, memory, string) != read_u64(memory, vm->string_klass))
		return false;
	for (uint32_t at = 0; at < size && used + 5 < THREAD_NAME_SIZE; at += width) {
		uint32_t unit = read_number(memory, bytes + at, width);

		if (!unit)
			return false;
		if (unit >> 10 == 0x36 && at + 2 < size) { /* the first of a pair */
			at += 2;
			unit = 0x10000 + ((unit & 0x3ff) << 10) +
			       (read_u16(memory, bytes + at) & 0x3ff);
		}
		used = text_put_utf8(text + used, unit) - text;
	}
	text[used] = '\0';
	return used;
}

bool jvm_thread_name(void *state, struct memory *memory, struct thread_key key,
		     char name[THREAD_NAME_SIZE])
{
	struct hotspot *hotspot = state;
	const struct jvm_layout *layout = &hotspot->layout;

	learn_threads(hotspot, memory);

	const struct java_thread *thread = map_get_pointer(&hotspot->threads, key.inner_tid);

	if (!thread || tid_of(hotspot, memory, thread->address) != thread->tid)
		return false;

	uint64_t object = jvm_handle(layout, memory, thread->address + layout->thread_object);

	/* The collector may be moving it. */
	return read_u64(memory, object + hotspot->thread_address) == thread->address &&
	       read_string(hotspot, memory,
			   jvm_reference(layout, memory, object, hotspot->thread_name), name);
}

static const struct java_thread *monitor_owner(struct hotspot *hotspot, struct memory *memory,
					       uint64_t monitor)
{
	enum {
		ANONYMOUS = 1
	};
	const struct vm_structs *vm = &hotspot->vm;
	uint64_t owner = read_u64(memory, monitor + vm->monitor_owner);

	if (!owner)
		return NULL;
	if (owner == ANONYMOUS)
		return find_thread(
			hotspot, memory, has_locked,
			jvm_handle(&hotspot->layout, memory, monitor + vm->monitor_object));
	if (vm->thread_owner_id)
		return find_thread(hotspot, memory, has_owner_id, owner);
	return find_thread(hotspot, memory, is_at, owner)
		       ?: find_thread(hotspot, memory, has_on_stack, owner);
}

static const struct java_thread *lock_owner(struct hotspot *hotspot, struct memory *memory,
					    uint64_t lock)
{
	uint32_t field = klass_field(hotspot, memory, klass_of(hotspot, memory, lock),
				     "exclusiveOwnerThread");
	uint64_t owner = field ? jvm_reference(&hotspot->layout, memory, lock, field) : 0;

	return owner ? find_thread(hotspot, memory, is_at,
				   read_u64(memory, owner + hotspot->thread_address))
		     : NULL;
}

bool jvm_name_lock(void *state, struct memory *memory, const struct raw_runtime_lock *lock,
		   char *name, size_t size)
{
#define LOCKS "java.util.concurrent.locks."
	bool is_monitor = lock->detail[1] & JVM_IS_MONITOR;
	char klass[HOTSPOT_NAME_SIZE];

	if (!klass_name(state, memory, klass_of_word(state, lock->detail[0]), klass))
		return false;
	if (is_monitor) {
		bool is_class = !strcmp(klass, "java.lang.Class");

		return (!is_class || klass_name(state, memory, lock->detail[1] & -8ULL, klass)) &&
		       snprintf(name, size, "monitor %s%s", klass, is_class ? ".class" : "") > 0;
	}
	/* A thread also parks on conditions, latches and futures. */
	if (!STARTS_WITH_ANY(klass, LOCKS "Reentrant", LOCKS "StampedLock"))
		return false;
	*strchrnul(klass, '$') = '\0';
	return snprintf(name, size, "%s", klass + strlen(LOCKS)) > 0;
#undef LOCKS
}

struct raw_runtime_lock jvm_find_lock(void *state, struct memory *memory, uint64_t thread_pointer,
				      uint64_t futex)
{
	struct hotspot *hotspot = state;
	const struct java_thread *thread = find_thread(hotspot, memory, is_pthread, thread_pointer);
	struct raw_runtime_lock lock = { 0 };
	char name[THREAD_NAME_SIZE];

	if (!thread || !jvm_awaited_lock(&hotspot->layout, memory, thread->address, futex, &lock) ||
	    !jvm_name_lock(state, memory, &lock, name, sizeof(name)))
		return (struct raw_runtime_lock){ 0 };
	thread = lock.detail[1] & JVM_IS_MONITOR ? monitor_owner(hotspot, memory, lock.address)
						 : lock_owner(hotspot, memory, lock.address);
	lock.holder = thread ? thread->pthread : 0;
	return lock;
}
