/* The files that the dynamic loader would map for a program that has not started. */
#pragma once

#include "stacks/files/binary.h"

/* Appends the program, then its libraries as far as they can be found. Runs nothing. */
void libraries_of_program(struct parser *parser, const char *program, binary_vec *binaries);
