// One function that an exception passes through, and one that none can.
#include <unistd.h>

namespace shop
{
__attribute__((noipa)) void fail(int code)
{
	throw code;
}

__attribute__((noipa)) int checkout(int code)
{
	fail(code);
	return code;
}

__attribute__((noipa)) int browse(int microseconds)
{
	return usleep(microseconds) + 1;
}
} // namespace shop

int main()
{
	try {
		shop::checkout(shop::browse(5000));
	} catch (int) {
		return 0;
	}
	return 1;
}
