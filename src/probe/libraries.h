/* The files that the dynamic loader would map for a program that has not started. */
#pragma once

#include "base/vec.h"

typedef VEC(char *) path_vec;

/* Appends the program, then its libraries as far as they can be found. Runs nothing. */
void libraries_of_program(const char *program, path_vec *paths);
void path_vec_deinit(path_vec *paths);
