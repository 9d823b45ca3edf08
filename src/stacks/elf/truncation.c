#include "stacks/elf/truncation.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static struct truncation_guard *guards;
static struct sigaction earlier_action;
static size_t page_size;

static struct truncation_guard *guard_of(const char *address)
{
	for (struct truncation_guard *guard = guards; guard; guard = guard->next)
		if (guard->start && (uintptr_t)address - (uintptr_t)guard->start < guard->size)
			return guard;
	return guards && !guards->start ? guards : NULL;
}

static bool fill_with_zeros(const struct truncation_guard *guard, char *address)
{
	char *page = address - (uintptr_t)address % page_size;
	size_t size = guard->start ? (size_t)(guard->start + guard->size - page) : page_size;

	return mmap(page, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	struct truncation_guard *guard = info->si_code > 0 ? guard_of(info->si_addr) : NULL;
	int saved_errno = errno;

	(void)context;
	if (guard && fill_with_zeros(guard, info->si_addr)) {
		guard->truncated = true;
	} else {
		sigaction(number, &earlier_action, NULL);
		raise(number);
	}
	errno = saved_errno;
}

static void install_handler(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	struct sigaction replaced;

	page_size = sysconf(_SC_PAGESIZE);
	if (sigaction(SIGBUS, &action, &replaced) == 0 && replaced.sa_sigaction != on_bus_error)
		earlier_action = replaced;
}

void truncation_guard_begin(struct truncation_guard *guard)
{
	if (!guards)
		install_handler();
	*guard = (struct truncation_guard){ .next = guards, .link = &guards };
	if (guards)
		guards->link = &guard->next;
	guards = guard;
}

void truncation_guard_end(struct truncation_guard *guard)
{
	if (!guard->link)
		return;
	*guard->link = guard->next;
	if (guard->next)
		guard->next->link = guard->link;
	guard->link = NULL;
}
