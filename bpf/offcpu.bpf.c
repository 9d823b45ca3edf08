/* All programs are one object, since they share their maps. Each file holds one hook. */
#include "checkpoint.h"
#include "file_lock.h"
#include "goroutine_probe.h"
#include "lifecycle.h"
#include "requests/socket_hooks.h"
#include "requests/sweeps.h"
#include "resume.h"
#include "runtime/walkers.h"
#include "sample.h"
#include "span.h"
#include "switch.h"
#include "wait_sampler.h"
#include "wake.h"

/* The kernel lends its tracing helpers only to programs that declare a compatible licence. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";
