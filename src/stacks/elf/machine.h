/* The machine that we run on: its ELF number, and its registers by their DWARF numbers. */
#pragma once

#include <elf.h>
#include <stdbool.h>

#if defined(__x86_64__)
enum {
	ARCH_MACHINE = EM_X86_64,
	REGISTER_RESULT = 0,
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_RETURN = 16,
	REGISTER_PC = 16,
	ARCH_HAS_LINK_REGISTER = false,
};
#define REGISTERS_PRESERVED 0xf048ULL /* rbx, rbp, r12 to r15 */
#elif defined(__aarch64__)
enum {
	ARCH_MACHINE = EM_AARCH64,
	REGISTER_RESULT = 0,
	REGISTER_FP = 29,
	REGISTER_RETURN = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	ARCH_HAS_LINK_REGISTER = true,
};
#define REGISTERS_PRESERVED 0x3ff80000ULL /* x19 to x29 */
#else
#error "offcpu runs on x86-64 and arm64"
#endif
