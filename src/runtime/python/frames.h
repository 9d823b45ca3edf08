/* The walker's code, as the recorder runs it. */
#pragma once

#include "runtime/walker_support.h"

#include "runtime/python_frames.h"
