#include "runtime/jvm/frames.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "runtime/jvm/code_cache.h"
#include "runtime/jvm/names.h"

/* By DWARF number. The interpreter keeps the Method in rbx while it builds a frame, and the
 * bytecode pointer in r13. Between frames those two take turns to hold the caller's sp. */
enum {
	RAX = 0,
	RBX = 3,
	R13 = 13
};

enum {
	/* Arguments and local variables, or what a stub saves, take no more. */
	NEAR_BYTES = 4096,
	SCOPES_MOST = 64,
};

/* A frame, and the one that it returns to. */
struct stepping {
	struct hotspot *hotspot;
	struct memory *memory;
	const __u64 *registers; /* NULL if the frame is in a call */
	struct native_frame frame, caller;
	uint64_t method, bcp; /* if it is interpreted */
	bool may_return_to_native;
};

static bool is_interpreter(const struct hotspot *hotspot, uint64_t address)
{
	return address - hotspot->layout.interpreter < hotspot->layout.interpreter_size;
}

static bool is_generated(const struct hotspot *hotspot, uint64_t address)
{
	return address - hotspot->layout.code_start < hotspot->layout.code_size;
}

static bool is_near(const struct stepping *at, uint64_t address)
{
	return address - at->frame.sp < NEAR_BYTES;
}

static uint64_t slot(const struct stepping *at, enum jvm_slot number)
{
	return read_u64(at->memory, at->frame.fp + 8L * number);
}

/* A direct one, or one through a register or a pointer. */
static bool follows_call(const struct stepping *at, uint64_t pc)
{
	uint64_t before = read_u64(at->memory, pc - 8);

	return (uint8_t)(before >> 24) == 0xe8 || (before >> 48 & 0x38ff) == 0x10ff ||
	       (before >> 40 & 0x38ff) == 0x10ff || (before >> 16 & 0x38ff) == 0x10ff;
}

static bool is_call_in(const struct stepping *at, const struct code *code, uint64_t pc)
{
	return code_has_site(at->hotspot, code, pc) || jvm_is_deoptimised(&code->blob, pc) ||
	       follows_call(at, pc);
}

static bool is_return_address(const struct stepping *at, uint64_t pc)
{
	struct code stub;
	const struct code *code;

	if (!is_generated(at->hotspot, pc))
		return at->may_return_to_native && follows_call(at, pc);
	return is_interpreter(at->hotspot, pc) || pc == at->hotspot->layout.call_stub_return ||
	       ((code = code_at(at->hotspot, at->memory, pc - 1, &stub)) &&
		is_call_in(at, code, pc));
}

/* The frame ends at `sp`, with the return address and, if it has one, the link. */
static bool leave(struct stepping *at, uint64_t sp, bool has_link)
{
	at->caller = (struct native_frame){ .address = read_u64(at->memory, sp - 8),
					    .sp = sp,
					    .fp = has_link ? read_u64(at->memory, sp - 16)
							   : at->frame.fp };
	return !at->registers || is_return_address(at, at->caller.address);
}

/* The interpreter and the adapters move the return address about while they make room. */
static bool leave_between_frames(struct stepping *at)
{
	const __u64 *registers = at->registers;
	const uint64_t places[] = { read_u64(at->memory, at->frame.sp), registers[RAX],
				    registers[R13] };
	uint64_t sp = is_near(at, registers[R13])   ? registers[R13]
		      : is_near(at, registers[RBX]) ? registers[RBX]
						    : at->frame.sp + 8;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		at->caller =
			(struct native_frame){ .address = places[i], .sp = sp, .fp = at->frame.fp };
		if (is_return_address(at, places[i]))
			return true;
	}
	return false;
}

static uint32_t generation_of_event(struct hotspot *hotspot, struct memory *memory)
{
	uint32_t earliest = hotspot_generation_of_event(hotspot, memory);

	return earliest |
	       (earliest == hotspot_generation(hotspot, memory) ? 0 : GENERATION_OR_LATER);
}

static const struct method *method_at(const struct stepping *at, uint64_t address)
{
	return method_in_generation(at->hotspot, at->memory, address,
				    generation_of_event(at->hotspot, at->memory));
}

static bool holds_bytecode(const struct method *method, uint64_t bcp)
{
	return method && bcp - method->bytecode < method->bytecode_size;
}

static void take_method_at_entry(struct stepping *at)
{
	const struct method *method = method_at(at, at->registers[RBX]);

	at->method = method ? at->registers[RBX] : 0;
	at->bcp = method ? method->bytecode : 0;
}

static bool step_interpreted(struct stepping *at)
{
	uint64_t built = at->frame.fp - at->frame.sp;

	at->method = slot(at, JVM_SLOT_METHOD);
	at->bcp = slot(at, JVM_SLOT_BCP);
	at->caller = (struct native_frame){ .address = slot(at, JVM_SLOT_RETURN),
					    .sp = slot(at, JVM_SLOT_SENDER_SP),
					    .fp = slot(at, JVM_SLOT_LINK) };
	if (!at->registers)
		return true;
	if (built < -8L * JVM_SLOT_BCP) {
		take_method_at_entry(at);
		at->caller.sp = built ? at->caller.sp : at->registers[R13];
		return is_return_address(at, at->caller.address);
	}

	const struct method *method = method_at(at, at->method);
	struct native_frame caller = at->caller;

	/* The frame pointer may be a caller's still, or again. Such a frame has a last sp. */
	if ((!method || slot(at, JVM_SLOT_LAST_SP)) && leave_between_frames(at) &&
	    !is_interpreter(at->hotspot, at->caller.address)) {
		take_method_at_entry(at);
		return true;
	}
	at->caller = caller;
	if (holds_bytecode(method, at->registers[R13]))
		at->bcp = at->registers[R13];
	return is_return_address(at, caller.address);
}

/* Where `sub $bytes, %rsp` lies in the prologue, or 0. */
static uint64_t find_subtraction(const struct code *code, uint64_t bytes)
{
	for (uint64_t at = code->blob.code - code->address;
	     at < MIN(code->blob.frame_complete - code->address, code->bytes.size); at++)
		if ((bytes < 128 && copy_number(code->bytes, at, 4) == (0xec8348 | bytes << 24)) ||
		    copy_number(code->bytes, at, 7) == (0xec8148 | bytes << 24))
			return code->address + at;
	return 0;
}

/* A prologue is `push %rbp`, perhaps `mov %rsp, %rbp`, and `sub`; or `sub`, and a store of rbp. */
static bool leave_prologue(struct stepping *at, const struct code *code)
{
	uint64_t pc = at->frame.address, sp = at->frame.sp, size = code->blob.frame_bytes;
	uint64_t subtraction = find_subtraction(code, size - 16);

	if (subtraction) {
		bool pushes_last =
			copy_number(code->bytes, subtraction - code->address - 1, 1) == 0x55;

		if (pc <= subtraction - (pushes_last ? 1 : 4))
			return leave(at, sp + 8, false);
		return leave(at, pc <= subtraction ? sp + 16 : sp + size, true);
	}
	subtraction = find_subtraction(code, size - 8);
	return subtraction &&
	       leave(at, pc <= subtraction ? sp + 8 : sp + size, pc > subtraction + 7);
}

static bool step_compiled(struct stepping *at, const struct code *code)
{
	uint64_t pc = at->frame.address, sp = at->frame.sp;
	uint8_t bytes[8];

	if (!at->registers)
		return is_call_in(at, code, pc + 1) && leave(at, sp + code->blob.frame_bytes, true);
	/* The stubs of calls follow the code. Intrinsics of method handles only jump. */
	if (pc >= code->blob.stubs || !code->blob.frame_bytes)
		return leave(at, sp + 8, false);
	if (pc < code->blob.frame_complete)
		return leave_prologue(at, code);
	if (!read_user(at->memory, bytes, sizeof(bytes), pc - 1))
		return false;

	enum jvm_frame_state state = jvm_epilogue_state(bytes);

	if (state == JVM_FRAME_NONE)
		return leave(at, sp + 8, false);
	return leave(at, state == JVM_FRAME_WHOLE ? sp + code->blob.frame_bytes : sp + 16, true);
}

static bool step_stub(struct stepping *at, const struct code *stub)
{
	uint64_t sp = at->frame.sp, size = stub->blob.frame_bytes;
	char name[64];

	if (!at->registers && size)
		return leave(at, sp + size, true);
	if (!at->registers) {
		leave(at, at->frame.fp + 16, true);
		/* The barrier at a method's entry pushes -1 before its frame. */
		if (at->caller.address == UINT64_MAX) {
			at->caller.address = read_u64(at->memory, at->caller.sp);
			at->caller.sp += 8;
		}
		return true;
	}
	code_stub_name(at->hotspot, at->memory, stub, name, sizeof(name));
	if (strstr(name, "adapters"))
		return leave_between_frames(at);
	if (CONTAINS_ANY(name, "vtable", "InlineCache"))
		return leave(at, sp + 8, false);

	/* The others begin with `push %rbp` and `mov %rsp, %rbp`, or never push. */
	uint8_t next = read_number(at->memory, at->frame.address, 1);

	at->may_return_to_native = !size;
	if (next == 0x55 || next == 0xc3)
		return leave(at, sp + 8, false);
	if (read_u32(at->memory, at->frame.address - 1) == 0xec8b4855)
		return leave(at, sp + 16, true);
	/* A frame pointer beyond a return address is some caller's. */
	if (at->frame.fp != sp && leave(at, sp + 8, false) && !size)
		return true;
	return (is_near(at, at->frame.fp) && leave(at, at->frame.fp + 16, true)) ||
	       (size && leave(at, sp + size, true));
}

enum generated_step jvm_step_out(void *state, struct memory *memory, const __u64 *registers,
				 struct native_frame *frame)
{
	struct stepping at = {
		.hotspot = state, .memory = memory, .registers = registers, .frame = *frame
	};
	const struct code *code;
	struct code stub;
	bool found;

	if (!is_generated(state, frame->address))
		return GENERATED_ELSEWHERE;
	hotspot_tidy(state);
	if (is_interpreter(state, frame->address))
		found = step_interpreted(&at);
	else if ((code = code_at(state, memory, frame->address, &stub)))
		found = code->blob.is_method ? step_compiled(&at, code) : step_stub(&at, code);
	else
		found = false;
	*frame = at.caller;
	return found ? GENERATED_LEFT : GENERATED_UNKNOWN;
}

/* Returns false for a frame that runs no method. Leaves `found` alone if it is unknown. */
static bool identify(struct stepping *at, uint32_t generation, struct raw_managed_frame *found)
{
	struct hotspot *hotspot = at->hotspot;
	uint64_t address = at->frame.address;
	struct code stub;

	if (is_interpreter(hotspot, address)) {
		step_interpreted(at);
		*found = (struct raw_managed_frame){ .code = at->method,
						     .position = JVM_INTERPRETED |
								 (at->bcp & JVM_BCP_MASK),
						     .check = generation,
						     .place = found->place };
		return at->method;
	}

	const struct code *code = code_at(hotspot, at->memory, address, &stub);

	if (code && !code->blob.is_method)
		return false;
	if (!code || code->generation > (generation & JVM_UNLOADED_MASK) ||
	    (!at->registers && !is_call_in(at, code, address + 1)))
		return true;
	if (!at->registers && jvm_is_deoptimised(&code->blob, address + 1))
		address = read_u64(at->memory, at->frame.sp + code->blob.original_pc) - 1;
	*found = (struct raw_managed_frame){ .code = address,
					     .position =
						     (at->registers ? 0 : JVM_AT_RETURN) |
						     (code->blob.compile_id & JVM_COMPILE_ID_MASK),
					     .check = generation,
					     .place = found->place };
	return true;
}

size_t jvm_walk_copy(void *state, struct memory *memory, const struct managed_thread *thread,
		     struct raw_managed_frame *frames)
{
	uint32_t generation = thread->is_waiting ? hotspot_generation(state, memory)
						 : generation_of_event(state, memory);
	size_t count = 0;

	for (size_t i = 0; i < thread->frame_count; i++) {
		struct stepping at = { .hotspot = state,
				       .memory = memory,
				       .registers = i ? NULL : thread->registers,
				       .frame = thread->frames[i] };

		if (!is_generated(state, at.frame.address))
			continue;
		if (count == RAW_MANAGED_FRAMES_MAX - 1) {
			frames[count++] = (struct raw_managed_frame){ .position = RAW_CODE_CUT };
			break;
		}
		hotspot_tidy(state);
		frames[count] = (struct raw_managed_frame){ .place = at.frame.sp };
		count += identify(&at, generation, &frames[count]);
	}
	return count;
}

static size_t locate_interpreted(struct hotspot *hotspot, struct memory *memory,
				 const struct raw_managed_frame *frame, struct scope *scope)
{
	const struct method *method =
		method_in_generation(hotspot, memory, frame->code, frame->check);

	if (!method)
		return 0;

	uint32_t index = (frame->position - method->bytecode) & JVM_BCP_MASK;

	*scope = (struct scope){ .method = method, .line = method_line(hotspot, method, index) };
	return !method->bytecode_size || index < method->bytecode_size;
}

size_t jvm_locate(void *state, struct memory *memory, const struct raw_managed_frame *frame,
		  struct description description, struct managed_location *locations,
		  size_t capacity)
{
	struct scope scopes[SCOPES_MOST];
	bool is_return = frame->position & JVM_AT_RETURN;
	const struct code *code;
	size_t count = 0;

	(void)description;
	hotspot_tidy(state);
	if (frame->position & JVM_INTERPRETED)
		count = locate_interpreted(state, memory, frame, scopes);
	else if ((code = code_with_id(state, memory, frame->code,
				      frame->position & JVM_COMPILE_ID_MASK)))
		count = code_scopes(state, memory, code, frame->code + is_return, is_return,
				    frame->check, scopes, MIN(capacity, SCOPES_MOST));
	for (size_t i = 0; i < count; i++)
		locations[i] = (struct managed_location){ .name = scopes[i].method->name,
							  .file = scopes[i].method->file,
							  .line = scopes[i].line,
							  .traits = jvm_method_traits(
								  scopes[i].method->name) };
	return count;
}

bool jvm_name_stub(void *state, struct memory *memory, uint64_t address, char *name, size_t size)
{
	struct hotspot *hotspot = state;
	struct code stub;

	if (is_interpreter(hotspot, address))
		return snprintf(name, size, "Interpreter") > 0;
	if (address + 1 == hotspot->layout.call_stub_return)
		return snprintf(name, size, "call_stub") > 0;
	if (code_at(hotspot, memory, address, &stub) != &stub)
		return false;
	/* A resumed virtual thread gets its frames back from the heap a few at a time. Until then
	 * the outermost of those on the stack returns to this stub. */
	if (STARTS_WITH_ANY(code_stub_name(hotspot, memory, &stub, name, size),
			    "StubRoutines (continuation"))
		snprintf(name, size, "[outer frames of the virtual thread]");
	return *name;
}
