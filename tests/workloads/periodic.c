/* Work whose rhythm a sampling timer can fall in step with.
 *
 * usage: periodic spin PERIOD_NS            first() has a quarter of each period, second() the rest
 *        periodic bursts SLEEP_US WORK_US   brief() between sleeps, and then steady(), by turns
 * Lines "FUNCTION NUMBER" on stdout are the truth, in microseconds by the wall clock. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static const long duration_ns = 2000000000, turn_ns = 40000000;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Returns how long that took. */
static long spin_until(long end_ns)
{
	long start_ns = now_ns(), time_ns = start_ns;

	while (time_ns < end_ns)
		time_ns = now_ns();
	return time_ns - start_ns;
}

FRAME static long first(long end_ns)
{
	return spin_until(end_ns);
}

FRAME static long second(long end_ns)
{
	return spin_until(end_ns);
}

static void spin(long period_ns)
{
	long start_ns = now_ns(), first_ns = 0, second_ns = 0;

	for (long time_ns = start_ns; time_ns < start_ns + duration_ns; time_ns += period_ns) {
		first_ns += first(time_ns + period_ns / 4);
		second_ns += second(time_ns + period_ns);
	}
	printf("first %ld\nsecond %ld\n", first_ns / 1000, second_ns / 1000);
}

FRAME static long brief(long sleep_us, long work_us)
{
	long start_ns = now_ns(), time_ns = start_ns;

	for (; time_ns < start_ns + 3 * turn_ns; time_ns = now_ns()) {
		usleep(sleep_us);
		spin_until(now_ns() + work_us * 1000);
	}
	return time_ns - start_ns;
}

FRAME static long steady(void)
{
	return spin_until(now_ns() + turn_ns);
}

static void bursts(long sleep_us, long work_us)
{
	long brief_ns = 0, steady_ns = 0;

	while (brief_ns + steady_ns < duration_ns) {
		brief_ns += brief(sleep_us, work_us);
		steady_ns += steady();
	}
	printf("brief %ld\nsteady %ld\n", brief_ns / 1000, steady_ns / 1000);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "spin")) {
		spin(strtol(argv[2], NULL, 10));
	} else if (argc == 4 && !strcmp(argv[1], "bursts")) {
		bursts(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
	} else {
		fputs("usage: periodic spin PERIOD_NS | bursts SLEEP_US WORK_US\n", stderr);
		return 2;
	}
	return 0;
}
