#include "stacks/unwind/instruction.h"

#include <ctype.h>

#include "stacks/unwind/arch.h"

#ifdef __x86_64__

/* What follows each opcode, 32 opcodes a line:
 *   .  nothing                 m  a ModRM byte, and its address
 *   b  1 byte                  B  the same, then 1 byte
 *   z  4 bytes, or 2           Z  the same, then 4 bytes or 2
 *   w  2 bytes   e  3 bytes    g  the same, then an operand if the operation is a test
 *   d  4 bytes   o  an address v  an operand of up to 8 bytes
 *   p  it is a prefix          x  it is not an opcode, or has its own code below */
static const char plain_forms[] = "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxx"
				  "mmmmbzpxmmmmbzpxmmmmbzpxmmmmbzpx"
				  "pppppppppppppppp................"
				  "xxxmppppzZbB....bbbbbbbbbbbbbbbb"
				  "BZxBmmmmmmmmmmmm..........x....."
				  "oooo....bz......bbbbbbbbvvvvvvvv"
				  "BBw.xxBZe.w..bx.mmmmxxx.mmmmmmmm"
				  "bbbbbbbbddxb....p.pp..gg......mm";
/* After 0x0f. */
static const char escaped_forms[] = "mmmmx.....x.xm.Bmmmmmmmmmmmmmmmm"
				    "mmmmxxxxmmmmmmmm......x.xxxxxxxx"
				    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmmBBBBmmm.xxxxmmmm"
				    "ddddddddddddddddmmmmmmmmmmmmmmmm"
				    "...mBmxx...mBmmmmmmmmmmmmmBmmmmm"
				    "mmBmBBBm........mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";

_Static_assert(sizeof(plain_forms) == 257 && sizeof(escaped_forms) == 257, "one for each byte");

enum {
	SIZE_MOST = 15,
	ESCAPE = 0x0f,
	VEX_SHORT = 0xc5,
	VEX_LONG = 0xc4,
	EVEX = 0x62,
	POP_OR_XOP = 0x8f,
};

struct decoding {
	struct bytes code;
	size_t at;
	bool short_operand, short_address, long_operand, untracked, bears_no_probe;
	unsigned opcode;    /* with the escape above it; 0 for the kinds that never jump */
	unsigned operation; /* from the ModRM byte */
	uint8_t rex;
	bool repeats;
	/* The ModRM byte's other operand: a register, or memory at base + displacement. */
	bool is_register, is_plain_memory;
	unsigned base;
	int32_t displacement, immediate;
};

static uint8_t next_byte(struct decoding *decoding)
{
	return bytes_number(decoding->code, decoding->at++, 1);
}

static uint8_t read_prefixes(struct decoding *decoding)
{
	uint8_t byte;

	while (plain_forms[byte = next_byte(decoding)] == 'p' && decoding->at < SIZE_MOST) {
		decoding->short_operand |= byte == 0x66;
		decoding->short_address |= byte == 0x67;
		decoding->untracked |= byte == 0x3e;
		/* A lock, or any segment but fs and gs. */
		decoding->bears_no_probe |= byte == 0xf0 || (byte & 0xe7) == 0x26;
		decoding->repeats |= byte == 0xf3;
		decoding->rex = (byte & 0xf0) == 0x40 ? byte : 0;
		decoding->long_operand = (byte & 0xf8) == 0x48;
	}
	return byte;
}

static char read_vector_form(struct decoding *decoding, uint8_t lead)
{
	uint8_t first = next_byte(decoding);
	unsigned map = lead == VEX_SHORT ? 1 : first & (lead == EVEX ? 0x07 : 0x1f);

	decoding->at += lead == EVEX ? 2 : lead == VEX_LONG;

	uint8_t opcode = next_byte(decoding);

	/* Older kernels overlook the prefix, and emulate the jump, call or nop of that opcode. */
	decoding->bears_no_probe |= opcode >> 4 == 0x7 || opcode == 0x90 || opcode == 0xe8 ||
				    opcode == 0xe9 || opcode == 0xeb;
	if (map == 1 && opcode == 0x77)
		return '.';
	if (map == 3 || (map == 1 && escaped_forms[opcode] == 'B'))
		return 'B';
	return map == 1 || map == 2 || map == 5 || map == 6 ? 'm' : 'x';
}

static char read_form(struct decoding *decoding)
{
	uint8_t byte = read_prefixes(decoding);

	if (byte == VEX_SHORT || byte == VEX_LONG || byte == EVEX)
		return read_vector_form(decoding, byte);
	if (byte == POP_OR_XOP && bytes_number(decoding->code, decoding->at, 1) & 0x38)
		return 'x';
	if (byte != ESCAPE)
		return plain_forms[decoding->opcode = byte];
	byte = next_byte(decoding);
	if (byte == 0x38 || byte == 0x3a) {
		decoding->at++;
		return byte == 0x38 ? 'm' : 'B';
	}
	decoding->opcode = ESCAPE << 8 | byte;
	return escaped_forms[byte];
}

static int32_t read_signed(struct decoding *decoding, size_t size)
{
	uint64_t value = bytes_number(decoding->code, decoding->at, size);

	decoding->at += size;
	return size == 1 ? (int8_t)value : (int32_t)value;
}

static void read_address(struct decoding *decoding)
{
	uint8_t modrm = next_byte(decoding);
	unsigned mode = modrm >> 6, base = modrm & 7;
	bool is_indexed = false;

	decoding->operation = modrm >> 3 & 7;
	if (mode != 3 && base == 4) {
		uint8_t scaled = next_byte(decoding);

		base = scaled & 7;
		is_indexed = (scaled >> 3 & 7) != 4 || decoding->rex & 2;
	}

	bool has_base = mode || base != 5;

	if (mode == 1 || mode == 2 || !has_base)
		decoding->displacement = read_signed(decoding, mode == 1 ? 1 : 4);
	decoding->base = base | (decoding->rex & 1) << 3;
	decoding->is_register = mode == 3;
	decoding->is_plain_memory = mode != 3 && has_base && !is_indexed;
}

static size_t operand_size(const struct decoding *decoding, char form)
{
	size_t usual = decoding->short_operand && !decoding->long_operand ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return decoding->long_operand ? 8 : usual;
	case 'o':
		return decoding->short_address ? 4 : 8;
	case 'g':
		return decoding->operation > 1 ? 0 : decoding->opcode & 1 ? usual : 1;
	default:
		return 0;
	}
}

static enum flow flow_of(const struct decoding *decoding)
{
	unsigned opcode = decoding->opcode;

	if (opcode == 0xc3 || opcode == 0xc2)
		return FLOW_RETURN;
	if (opcode == 0xe9 || opcode == 0xeb)
		return FLOW_JUMP;
	if (opcode >> 4 == 0x7 || opcode >> 4 == 0xf8 || opcode >> 2 == 0xe0 >> 2)
		return FLOW_BRANCH;
	/* "notrack" marks the jump of a switch, which stays inside its function. */
	if (opcode == 0xff && decoding->operation == 4 && !decoding->untracked)
		return FLOW_INDIRECT_JUMP;
	return FLOW_ONWARD;
}

static bool decode(struct decoding *decoding, struct instruction *instruction)
{
	struct bytes code = decoding->code;
	char form = read_form(decoding);

	if (strchr("mBZg", form))
		read_address(decoding);
	decoding->immediate = read_signed(decoding, operand_size(decoding, form));
	*instruction = (struct instruction){ .size = decoding->at,
					     .flow = flow_of(decoding),
					     .bears_no_probe = decoding->bears_no_probe };
	if (BYTES_MATCH(code, 0, "\xff\x25"))
		instruction->slot_distance = instruction->size + decoding->displacement;
	if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
		instruction->distance = (int64_t)instruction->size + decoding->immediate;
	return form != 'x' && form != 'p' && instruction->size <= SIZE_MOST &&
	       instruction->size <= code.size;
}

bool instruction_decode(struct bytes code, struct instruction *instruction)
{
	return decode(&(struct decoding){ .code = code }, instruction);
}

static uint8_t dwarf_number(unsigned encoded)
{
	static const uint8_t first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return encoded < 8 ? first_eight[encoded] : encoded;
}

static unsigned modrm_register(const struct decoding *decoding)
{
	return decoding->operation | (decoding->rex & 4) << 1;
}

static unsigned opcode_register(const struct decoding *decoding)
{
	return (decoding->opcode & 7) | (decoding->rex & 1) << 3;
}

/* Which operand an opcode writes, laid out as the forms above:
 *   r  the ModRM byte's register   m  its other operand   x  both   o  the one in the opcode
 *   g  the other operand, for some of the operations      capitals: only a byte of it */
static const char plain_targets[] = "MmRr....MmRr....MmRr....MmRr...."
				    "MmRr....MmRr....MmRr............"
				    "................................"
				    "...r.....r.r...................."
				    "Gg.g..XxMmRr.r.m.ooooooo........"
				    "................OOOOOOOOoooooooo"
				    "Mm....Mm........MmMm............"
				    "......................Gg......Gg";
static const char escaped_targets[] = "................................"
				      "............rr.................."
				      "rrrrrrrrrrrrrrrrr..............."
				      "..............................g."
				      "................MMMMMMMMMMMMMMMM"
				      "....mm.....mmm.rMm.m..rrr..mrrrr"
				      "Xx...r..oooooooo.......r........"
				      "................................";

_Static_assert(sizeof(plain_targets) == 257 && sizeof(escaped_targets) == 257, "one for each byte");

static bool group_writes(const struct decoding *decoding)
{
	switch (decoding->opcode) {
	case 0x80 ... 0x83:
		return decoding->operation != 7;
	case 0xf6 ... 0xf7:
		return decoding->operation == 2 || decoding->operation == 3;
	case 0xfe ... 0xff:
		return decoding->operation < 2;
	default:
		return !decoding->repeats; /* movd, unless the prefix makes it one of vectors */
	}
}

static uint32_t written_registers(const struct decoding *decoding)
{
	char target =
		(decoding->opcode >> 8 ? escaped_targets : plain_targets)[decoding->opcode % 256];
	/* Without a REX prefix, bytes 4 to 7 are the second bytes of the first four registers. */
	unsigned mask = isupper(target) && !decoding->rex ? 3 : 15;
	uint32_t written = 0;

	target = (char)tolower(target);
	if (target == 'r' || target == 'x')
		written |= 1U << dwarf_number(modrm_register(decoding) & mask);
	if (decoding->is_register &&
	    (target == 'm' || target == 'x' || (target == 'g' && group_writes(decoding))))
		written |= 1U << dwarf_number(decoding->base & mask);
	if (target == 'o')
		written |= 1U << dwarf_number(opcode_register(decoding) & mask);
	return written;
}

static void move_sp(struct operation *operation, int32_t distance)
{
	operation_add(operation, EFFECT_SET, REGISTER_SP, REGISTER_SP, distance);
}

static void pop(struct operation *operation, uint8_t reg)
{
	operation_add(operation, EFFECT_LOAD, reg, REGISTER_SP, 0);
	move_sp(operation, 8);
}

static void add_stack_effects(const struct decoding *decoding, struct operation *operation)
{
	unsigned opcode = decoding->opcode;
	uint8_t reg = dwarf_number(opcode_register(decoding));

	if (opcode >> 3 == 0x50 >> 3)
		operation_add(operation, EFFECT_STORE, reg, REGISTER_SP, -8);
	if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
	    (opcode == 0xff && decoding->operation == 6)) {
		move_sp(operation, -8);
	} else if (opcode >> 3 == 0x58 >> 3) {
		pop(operation, reg);
	} else if (opcode == 0x9d || opcode == 0x8f) {
		move_sp(operation, 8);
	} else if (opcode == 0xc9) { /* leave */
		operation_add(operation, EFFECT_SET, REGISTER_SP, REGISTER_FP, 0);
		pop(operation, REGISTER_FP);
	} else if (opcode == 0xc8) { /* enter */
		operation->overwritten = 1U << REGISTER_SP | 1U << REGISTER_FP;
	} else if (operation->flow == FLOW_RETURN || operation->is_tail_call) {
		pop(operation, REGISTER_RETURN);
	}
}

/* Of whole registers. False for any other instruction. */
static bool add_move_effect(const struct decoding *decoding, struct operation *operation)
{
	uint8_t reg = dwarf_number(modrm_register(decoding)), other = dwarf_number(decoding->base);
	unsigned opcode = decoding->opcode, group = decoding->operation;
	int32_t offset = decoding->displacement;

	if (!decoding->long_operand || !(decoding->is_register || decoding->is_plain_memory))
		return false;
	if (opcode == 0x89 && decoding->is_register)
		operation_add(operation, EFFECT_SET, other, reg, 0);
	else if (opcode == 0x89)
		operation_add(operation, EFFECT_STORE, reg, other, offset);
	else if (opcode == 0x8d || (opcode == 0x8b && decoding->is_register))
		operation_add(operation, EFFECT_SET, reg, other, offset);
	else if (opcode == 0x8b)
		operation_add(operation, EFFECT_LOAD, reg, other, offset);
	else if ((opcode == 0x81 || opcode == 0x83) && decoding->is_register &&
		 (group == 0 || group == 5) && decoding->immediate != INT32_MIN)
		operation_add(operation, EFFECT_SET, other, other,
			      group ? -decoding->immediate : decoding->immediate);
	/* A loop that touches each page of a large frame ends when sp has reached r11. */
	else if (opcode == 0x39 && decoding->is_register && other == REGISTER_SP && reg == 11)
		operation_add(operation, EFFECT_SET, REGISTER_SP, reg, 0);
	else
		return false;
	return true;
}

bool operation_decode(struct bytes code, struct operation *operation)
{
	enum {
		LONG_NOP = ESCAPE << 8 | 0x1f,
		UD2 = ESCAPE << 8 | 0x0b
	};
	struct decoding decoding = { .code = code };
	struct instruction instruction;

	if (!decode(&decoding, &instruction))
		return false;

	unsigned opcode = decoding.opcode;
	bool jumps = opcode == 0xff && decoding.operation == 4;

	*operation = (struct operation){
		.size = instruction.size,
		.flow = jumps ? FLOW_INDIRECT_JUMP : instruction.flow,
		.distance = instruction.distance,
		.calls = opcode == 0xe8 || (opcode == 0xff && decoding.operation == 2),
		.traps = opcode == 0xcc || opcode == 0xf4 || opcode == UD2 ||
			 BYTES_MATCH(code, 0, "\0\0"),
		.is_padding = (opcode == 0x90 && !decoding.repeats) || opcode == LONG_NOP,
		.is_tail_call = instruction.slot_distance || BYTES_MATCH(code, 0, "\xf2\xff\x25"),
	};
	/* Opcode 0 also stands for the vector instructions, and its own is of no weight. */
	if (opcode && !add_move_effect(&decoding, operation)) {
		operation->overwritten = written_registers(&decoding);
		add_stack_effects(&decoding, operation);
	}
	return true;
}

#endif
