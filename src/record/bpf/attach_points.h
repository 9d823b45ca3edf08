/* Tells the kernel which tracepoint or iterator a program is for, as an id in its BTF. Left to find
 * those itself, libbpf would copy and parse all of that BTF. */
#pragma once

#include "base/error.h"

struct attach_points;
struct bpf_object;
struct bpf_program;
struct kernel_btf;

/* Takes over libbpf's handling of "tp_btf" and "iter" sections. Create it before the object is
 * opened, and destroy it after the object. NULL with errno on failure. */
struct attach_points *attach_points_create(void);
void attach_points_destroy(struct attach_points *points);

/* For the programs that are set to be loaded. */
MUST_CHECK struct error *attach_points_find(struct attach_points *points, struct bpf_object *object,
					    const struct kernel_btf *kernel);
/* For a program that is loaded later, in a section that has been found. */
MUST_CHECK struct error *attach_points_apply(const struct attach_points *points,
					     struct bpf_program *program);
