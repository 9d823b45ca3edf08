/* The words by which every language and library names its locks and their like. */
#pragma once

#include "runtime/traits.h"

enum {
	WORDS_SIZE = 256
};

/* "pthread_mutex_lock" and "Mutex::LockSlow(int)" become " pthread mutex lock " and
 * " mutex lock slow ". Parameters and template arguments are left out, but not the type that
 * opens a Rust name: "<Mutex<T>>::lock". */
void primitive_split_words(const char *name, char words[WORDS_SIZE]);
enum primitive primitive_of_words(const char *words);
