#pragma once

#include "runtime/reader.h"

extern const struct runtime_reader v8_reader;
