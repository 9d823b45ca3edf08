#include "record/decode/copied_stack.h"

#include <string.h>

#include "stacks/process/excerpts.h"

/* A waiting thread's memory, with the pages that were read last. */
struct thread_memory {
	const struct raw_identity *task;
	struct cached_page {
		uint64_t number;
		uint8_t bytes[EXCERPT_PAGE];
	} pages[4];
	size_t fetches;
};

static void keep_page(void *context, const struct excerpt *excerpt)
{
	struct cached_page *page = context;

	if (excerpt_is_whole(excerpt))
		memcpy(page->bytes, excerpt->bytes, EXCERPT_PAGE);
	else
		memset(page->bytes, STACK_ABSENT_BYTE, EXCERPT_PAGE);
}

static const struct cached_page *page_at(struct thread_memory *memory, uint64_t address)
{
	uint64_t number = address / EXCERPT_PAGE;

	for (size_t i = 0; i < ARRAY_SIZE(memory->pages) && i < memory->fetches; i++)
		if (memory->pages[i].number == number)
			return &memory->pages[i];

	struct cached_page *page = &memory->pages[memory->fetches++ % ARRAY_SIZE(memory->pages)];
	struct excerpts excerpts = { .take = keep_page, .context = page };

	page->number = number;
	excerpts_ask(&excerpts, (struct excerpt){ .pid = memory->task->pid,
						  .tid = memory->task->tid,
						  .address = number * EXCERPT_PAGE,
						  .size = EXCERPT_PAGE });
	excerpts_finish(&excerpts);
	return page;
}

static uint64_t read_user_word(void *memory, uint64_t address)
{
	uint64_t word = UINT64_MAX;

	if (address % 8 == 0)
		memcpy(&word, page_at(memory, address)->bytes + address % EXCERPT_PAGE, 8);
	return word;
}

#include "goroutine.h"

static bool find_go_stacks(struct thread_memory *memory, const struct raw_copy *raw,
			   struct raw_go_stacks *go)
{
	bool found = go_stacks_from(memory, raw->registers[GO_REGISTER], go);

	for (uint32_t i = 0; !found && i < GO_TLS_WORDS; i++)
		found = go_stacks_from(
			memory, read_user_word(memory, go_tls_slot(raw->thread_pointer, i)), go);
	return found;
}

static struct go_stacks go_stacks_of(const struct raw_go_stacks *raw)
{
	return (struct go_stacks){ .goroutine_low = raw->goroutine.low,
				   .goroutine_high = raw->goroutine.high,
				   .goroutine_sp = raw->goroutine.saved_sp,
				   .system_sp = raw->system.saved_sp,
				   .saved_pc = raw->saved_pc,
				   .saved_link = raw->saved_link };
}

static size_t unwind_waiting(struct space *space, const struct raw_event *event,
			     struct stack_copy copy, struct unwound_frame *frames, size_t capacity,
			     bool *whole)
{
	const struct raw_copy *raw = raw_user_stack(event);
	struct thread_memory memory;
	struct raw_go_stacks go;

	memory.task = &event->header.task;
	memory.fetches = 0;
	copy.read_more = read_user_word;
	copy.memory = &memory;

	size_t count = space_unwind(space, &copy, frames, capacity, whole);

	if (*whole || !raw->may_run_go || !find_go_stacks(&memory, raw, &go))
		return count;
	copy.go = go_stacks_of(&go);
	return space_unwind(space, &copy, frames, capacity, whole);
}

size_t copied_stack_unwind(struct space *space, const struct raw_event *event,
			   const struct stack_bytes *bytes, struct memory *live,
			   struct unwound_frame *frames, size_t capacity, bool *whole)
{
	const struct raw_copy *raw = raw_user_stack(event);
	struct stack_copy copy = { .pc = raw->pc,
				   .go = go_stacks_of(&raw->go),
				   .trampoline = raw->trampoline,
				   .returns = (const uint64_t *)raw->returns,
				   .return_count = raw->return_count,
				   .code = raw->has_code ? raw->code : NULL,
				   .live = live };

	_Static_assert(sizeof(copy.registers) == sizeof(raw->registers), "the same registers");
	_Static_assert(sizeof(raw->code) == UNWIND_CODE_BYTES, "the same code");
	_Static_assert(ARRAY_SIZE(copy.pieces) == RAW_PIECES_MAX, "the same pieces");
	memcpy(copy.registers, raw->registers, sizeof(copy.registers));
	if (bytes && bytes->is_sampled) {
		copy.pieces[0] = (struct stack_piece){ .address = raw->pieces[0].address,
						       .bytes = raw_sampled_stack(event),
						       .size = event->status.stack_size };
		return space_unwind(space, &copy, frames, capacity, whole);
	}
	if (bytes && event->user_stack == RAW_USER_REGISTERS) {
		if (bytes->end)
			copy.pieces[0] =
				(struct stack_piece){ .address = raw->pieces[0].address,
						      .bytes = bytes->end - raw->pieces[0].size,
						      .size = raw->pieces[0].size };
		return unwind_waiting(space, event, copy, frames, capacity, whole);
	}
	for (size_t i = 0; bytes && i < raw->piece_count; i++)
		copy.pieces[i] =
			(struct stack_piece){ .address = raw->pieces[i].address,
					      .bytes = bytes->end - raw->pieces[i].distance,
					      .size = raw->pieces[i].size };
	return space_unwind(space, &copy, frames, capacity, whole);
}

static bool read_copied(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	const struct copied_memory *copied = (const struct copied_memory *)memory;

	for (size_t i = 0; copied->bytes && i < copied->copy->piece_count; i++) {
		const struct raw_piece *piece = &copied->copy->pieces[i];
		uint64_t offset = address - piece->address;

		if (offset < piece->size)
			return size <= piece->size - offset &&
			       memcpy(bytes, copied->bytes->end - piece->distance + offset, size);
	}
	return copied->live->read(copied->live, address, bytes, size);
}

static void refresh_live(struct memory *memory, uint64_t address, size_t size)
{
	struct memory *live = ((struct copied_memory *)memory)->live;

	live->refresh(live, address, size);
}

struct copied_memory copied_memory_of(const struct raw_event *event,
				      const struct stack_bytes *bytes, struct memory *live)
{
	return (struct copied_memory){ .memory = { .read = read_copied,
						   .refresh = refresh_live,
						   .event_ns = live->event_ns },
				       .live = live,
				       .copy = raw_user_stack(event),
				       .bytes = bytes };
}
