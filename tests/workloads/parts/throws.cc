// Unwinds through its functions, by an exception and by a cancellation. Exits with 0 if both work.
#include <mutex>
#include <pthread.h>
#include <unistd.h>

#define APART __attribute__((noipa))

namespace shop
{
std::mutex till;

APART int fail(int code)
{
	if (code)
		throw code;
	return 0;
}

APART int checkout(int code)
{
	return fail(code) + 1;
}

APART int forward(int code)
{
	return checkout(code);
}

APART int browse(int microseconds)
{
	return usleep(microseconds) + 1;
}

APART int refund(int code)
{
	return fail(code) + 2;
}

APART int refund(long code)
{
	return fail(static_cast<int>(code));
}

APART int linger()
{
	return pause();
}

void *serve(void *)
{
	std::lock_guard<std::mutex> holding(till);

	linger();
	return nullptr;
}
} // namespace shop

int main()
{
	pthread_t clerk;

	pthread_create(&clerk, nullptr, shop::serve, nullptr);
	pthread_cancel(clerk);
	pthread_join(clerk, nullptr);
	shop::refund(0);
	shop::refund(0L);
	try {
		shop::forward(shop::browse(5000));
	} catch (int) {
		return shop::checkout(0) != 1 || !shop::till.try_lock();
	}
	return 1;
}
