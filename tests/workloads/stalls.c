/* Measures how long the machine itself stands still, as a virtual one does when its host is busy.
 *
 * Prints "ready". For each byte on stdin it then prints the nanoseconds lost so far by the CPU that
 * lost most. Without the right to real-time priority, a long wait for a CPU counts too. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	BEAT_US = 5000,
	STALL_NS = 3 * BEAT_US * 1000,
};

static struct pulse {
	atomic_long beat_ns, lost_ns;
} pulses[CPU_SETSIZE];

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long stall_in(long gap_ns)
{
	return gap_ns >= STALL_NS ? gap_ns : 0;
}

static void *beat(void *pointer)
{
	struct pulse *pulse = pointer;
	cpu_set_t own;

	CPU_ZERO(&own);
	CPU_SET(pulse - pulses, &own);
	sched_setaffinity(0, sizeof(own), &own);
	while (!usleep(BEAT_US)) {
		long time_ns = now_ns();

		pulse->lost_ns += stall_in(time_ns - pulse->beat_ns);
		pulse->beat_ns = time_ns;
	}
	return NULL;
}

static long most_lost_ns(void)
{
	long most_ns = 0;

	for (struct pulse *pulse = pulses; pulse < pulses + CPU_SETSIZE; pulse++) {
		long beat_ns = pulse->beat_ns;
		long lost_ns = beat_ns ? pulse->lost_ns + stall_in(now_ns() - beat_ns) : 0;

		most_ns = lost_ns > most_ns ? lost_ns : most_ns;
	}
	return most_ns;
}

int main(void)
{
	cpu_set_t allowed;
	pthread_t thread;

	/* Above a recorder, whose running is no stall. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 2 });
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return 1;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		pulses[cpu].beat_ns = now_ns();
		if (pthread_create(&thread, NULL, beat, &pulses[cpu]))
			return 1;
	}
	dprintf(STDOUT_FILENO, "ready\n");
	while (getchar() != EOF)
		dprintf(STDOUT_FILENO, "%ld\n", most_lost_ns());
	return 0;
}
