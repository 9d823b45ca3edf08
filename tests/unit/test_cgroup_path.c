#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cgroup_path.h"
#include "base/memory.h"

#define ID "0123456789ab0123456789abcdef0123456789abcdef0123456789abcdef0123"
#define INNER "fedcba9876540123456789abcdef0123456789abcdef0123456789abcdef0123"
#define UID "6f1c2a9e-41b7-4c1d-9f0a-0b1c2d3e4f50"
#define SLICE_UID "6f1c2a9e_41b7_4c1d_9f0a_0b1c2d3e4f50"
#define STATIC_UID "6f1c2a9e41b74c1d9f0a0b1c2d3e4f50"

static void expect(char *owned, const char *expected)
{
	AUTO_FREE char *text = owned;

	assert_string_equal(text ?: "none", expected ?: "none");
}

static void test_layouts_of_runtimes(void **state)
{
	static const struct {
		const char *path, *container, *pod, *service;
	} cases[] = {
		{ .path = "" },
		{ .path = "/" },
		{ .path = "/system.slice/docker-" ID ".scope", .container = ID },
		{ .path = "/docker/" ID "/init.scope", .container = ID },
		{ .path = "/machine.slice/libpod-" ID ".scope/container", .container = ID },
		{ .path = "/machine.slice/libpod-conmon-" ID ".scope" },
		{ .path = "/kubepods/burstable/pod" UID "/" ID, .container = ID, .pod = UID },
		{ .path = "/kubepods/pod" STATIC_UID "/" ID, .container = ID, .pod = STATIC_UID },
		{ .path = "/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-" ID ".scope",
		  .container = ID,
		  .pod = UID },
		{ .path = "/system.slice/containerd.service/kubepods-burstable-pod" SLICE_UID
			  ".slice:cri-containerd:" ID,
		  .container = ID,
		  .pod = UID },
		{ .path = "/docker/" ID "/docker/" INNER, .container = INNER },
		{ .path = "/docker/" ID "0" },
		{ .path = "/tripod" UID },
		{ .path = "/system.slice/nginx.service", .service = "nginx" },
		{ .path = "/system.slice/systemd-udevd.service/udev", .service = "systemd-udevd" },
		{ .path = "/a.slice/postgresql@15-main.service", .service = "postgresql@15-main" },
		{ .path = "/user.slice/user@1000.service/app.slice/terminal.scope" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect(cgroup_path_container(cases[i].path), cases[i].container);
		expect(cgroup_path_pod_uid(cases[i].path), cases[i].pod);
		expect(cgroup_path_service(cases[i].path), cases[i].service);
	}
}

static void test_container_holds_those_inside_it(void **state)
{
	(void)state;
	assert_true(cgroup_path_is_in_container("/docker/" ID "/docker/" INNER, "0123456789ab"));
	assert_true(cgroup_path_is_in_container("/docker/" ID "/docker/" INNER, INNER));
	assert_false(cgroup_path_is_in_container("/docker/" INNER, "0123456789ab"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_layouts_of_runtimes),
		cmocka_unit_test(test_container_holds_those_inside_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
