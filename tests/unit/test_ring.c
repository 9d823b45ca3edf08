#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/map.h"
#include "base/memory.h"
#include "record/perf/ring.h"

enum {
	RING_SIZE = 4096,
	WORDS_MOST = 40,
};

/* The kernel's side of a ring. Each record has its number in all of its words. */
struct producer {
	struct perf_event_mmap_page page;
	uint64_t data[RING_SIZE / 8];
	uint64_t written;
};

static size_t words_of(uint64_t number)
{
	return 1 + hash_mix(0, number) % WORDS_MOST;
}

static bool produce(struct producer *producer)
{
	size_t words = words_of(producer->written), at = producer->page.data_head / 8;
	const struct perf_event_header header = { .size = 8 * (1 + words) };

	if (producer->page.data_head + header.size - producer->page.data_tail > RING_SIZE)
		return false;
	memcpy(&producer->data[at % ARRAY_SIZE(producer->data)], &header, sizeof(header));
	for (size_t i = 1; i <= words; i++)
		producer->data[(at + i) % ARRAY_SIZE(producer->data)] = producer->written;
	producer->page.data_head += header.size;
	producer->written++;
	return true;
}

static size_t check_record(const struct perf_event_header *record, uint64_t number)
{
	assert_non_null(record);
	assert_int_equal(record->size, 8 * (1 + words_of(number)));
	for (size_t i = 1; i <= words_of(number); i++)
		assert_int_equal(((const uint64_t *)record)[i], number);
	return record->size;
}

static struct ring ring_of(struct producer *producer)
{
	return (struct ring){ .page = &producer->page,
			      .data = (uint8_t *)producer->data,
			      .size = RING_SIZE };
}

static void release(struct ring *ring)
{
	ring->page = NULL;
	ring_close(ring);
}

static void records_come_in_order_whenever_they_are_spilled(void **state)
{
	struct producer producer = { 0 };
	struct ring ring = ring_of(&producer);
	uint64_t read = 0, noise = 0;
	size_t most_waiting = 0;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		noise = hash_mix(noise, round);
		for (uint64_t i = noise % 32; i && produce(&producer);)
			i--;
		if (noise >> 8 & 1) {
			size_t waiting = ring_refresh(&ring);

			most_waiting = waiting > most_waiting ? waiting : most_waiting;
		}
		if (noise >> 9 & 1)
			ring_spill(&ring, SIZE_MAX);
		for (uint64_t i = (noise >> 16) % 32; i && ring.tail < ring.head; i--, read++) {
			size_t size = check_record(ring_peek(&ring, 0), read);

			if (ring.tail + size < ring.head)
				check_record(ring_peek(&ring, size), read + 1);
			ring_consume(&ring, size);
		}
	}
	assert_true(most_waiting > RING_SIZE);
	for (ring_refresh(&ring); ring_peek(&ring, 0); read++)
		ring_consume(&ring, check_record(ring_peek(&ring, 0), read));
	assert_int_equal(read, producer.written);
	assert_int_equal(ring_spilled_bytes(&ring), 0);
	assert_int_equal(producer.page.data_tail, producer.page.data_head);
	release(&ring);
}

static void a_spill_makes_room_only_within_its_limit(void **state)
{
	struct producer producer = { 0 };
	struct ring ring = ring_of(&producer);

	(void)state;
	produce(&producer);
	assert_int_equal(ring_spill(&ring, SIZE_MAX), 0);
	while (produce(&producer))
		;
	assert_int_equal(ring_spill(&ring, producer.page.data_head - 1), 0);
	assert_false(produce(&producer));
	assert_int_equal(ring_spill(&ring, RING_SIZE), producer.page.data_head);
	assert_int_equal(ring_spilled_bytes(&ring), producer.page.data_head);
	assert_true(produce(&producer));
	release(&ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_in_order_whenever_they_are_spilled),
		cmocka_unit_test(a_spill_makes_room_only_within_its_limit),
	};

	return cmocka_run_group_tests_name("ring", tests, NULL, NULL);
}
