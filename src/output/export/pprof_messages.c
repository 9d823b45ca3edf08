/* What protoc-c makes of pprof.proto. Included, so that every kind of build finds it in src/. */
#include "pprof.pb-c.c" // NOLINT(bugprone-suspicious-include)
