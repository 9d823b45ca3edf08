#include "stacks/unwind/instruction.h"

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

static void read_address(struct decoding *decoding)
{
	uint8_t modrm = next_byte(decoding);
	unsigned mode = modrm >> 6, base = modrm & 7;

	decoding->operation = modrm >> 3 & 7;
	if (mode != 3 && base == 4)
		base = next_byte(decoding) & 7;
	if (mode == 1)
		decoding->at += 1;
	else if (mode == 2 || (mode == 0 && base == 5))
		decoding->at += 4;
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

bool instruction_decode(struct bytes code, struct instruction *instruction)
{
	struct decoding decoding = { .code = code };
	char form = read_form(&decoding);

	if (strchr("mBZg", form))
		read_address(&decoding);

	size_t operand = operand_size(&decoding, form);
	uint64_t value = bytes_number(code, decoding.at, operand);

	*instruction = (struct instruction){ decoding.at + operand, .flow = flow_of(&decoding),
					     .bears_no_probe = decoding.bears_no_probe };
	if (BYTES_MATCH(code, 0, "\xff\x25"))
		instruction->slot_distance = instruction->size + (int32_t)bytes_number(code, 2, 4);
	if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
		instruction->distance = (int64_t)instruction->size +
					(operand == 1 ? (int8_t)value : (int32_t)value);
	return form != 'x' && form != 'p' && instruction->size <= SIZE_MOST &&
	       instruction->size <= code.size;
}

#endif
