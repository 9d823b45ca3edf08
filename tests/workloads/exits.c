/* Functions that end in each of the ways that a compiler knows, for --span.
 *
 * usage: exits shapes|busy
 * `shapes` calls each function 12 times, and each call sleeps for 2 ms unless it has no body. */
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum {
	CALLS = 12
};

static volatile int sink;

static APART int doze(int number)
{
	usleep(2000);
	return number;
}

static APART __attribute__((cold)) int complain(int number)
{
	return doze(number) - 1;
}

static APART void empty(void)
{
}

static APART int with_early_return(int number)
{
	return number % 4 ? doze(number) + 1 : 0;
}

static APART int with_cold_piece(int number)
{
	int result = doze(number);

	if (number % 2)
		return complain(result) * result;
	return result;
}

static APART int with_tail_call(int number)
{
	sink = number;
	return doze(number + 1);
}

static APART int with_only_a_tail_call(int number)
{
	return with_tail_call(number);
}

static APART int with_tail_call_by_pointer(int (*function)(int), int number)
{
	sink = number;
	return function(number);
}

static APART int with_switch(int number)
{
	switch (number % 6) {
	case 0:
		return doze(7) + sink;
	case 1:
		return doze(sink);
	case 2:
		return doze(3) * number;
	case 3:
		return doze(doze(1));
	case 4:
		return sink = doze(9) / 3;
	default:
		return -doze(number);
	}
}

static APART void with_loop_at_its_entry(volatile int *left)
{
	while (--*left > 0)
		;
}

static void shapes(void)
{
	for (int i = 0; i < CALLS; i++) {
		volatile int passes = 5;

		empty();
		with_early_return(i);
		with_cold_piece(i);
		with_only_a_tail_call(i);
		with_tail_call_by_pointer(doze, i);
		with_switch(i);
		with_loop_at_its_entry(&passes);
	}
}

static APART int next(int number)
{
	return number + 1;
}

static APART int brief(int number)
{
	return next(number) + number;
}

/* Under probes, nearly all of its time is in their traps. */
static APART void busy(void)
{
	for (int i = 0; i < 30000; i++)
		sink = brief(i);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "shapes"))
		shapes();
	else if (argc == 2 && !strcmp(argv[1], "busy"))
		busy();
	else
		return 2;
	return 0;
}
