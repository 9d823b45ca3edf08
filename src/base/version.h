#pragma once

#define OFFCPU_VERSION "0.1.0"
