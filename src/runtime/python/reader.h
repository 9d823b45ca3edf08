/* Reads CPython's frames in the recorder: those of waits that have not ended, and all names. */
#pragma once

#include "runtime/reader.h"

extern const struct runtime_reader python_reader;
