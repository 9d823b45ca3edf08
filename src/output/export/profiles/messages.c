/* What protoc-c makes of the .proto files. Included, so that every kind of build finds it in src/.
 */
#include "otlp.pb-c.c"  // NOLINT(bugprone-suspicious-include)
#include "pprof.pb-c.c" // NOLINT(bugprone-suspicious-include)
