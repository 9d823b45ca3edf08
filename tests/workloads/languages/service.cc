// Two threads that compute, share a lock and sleep. Usage: service SECONDS
#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <mutex>
#include <regex>
#include <string>
#include <thread>

namespace shop
{
using Clock = std::chrono::steady_clock;

template <typename Key> class Store
{
	std::mutex lock;
	std::map<Key, long> counts;

      public:
	__attribute__((noipa)) void save(const Key &key)
	{
		std::lock_guard<std::mutex> held(lock);
		std::this_thread::sleep_for(std::chrono::milliseconds(2));
		counts[key]++;
	}
};

__attribute__((noipa)) std::string parse(long request)
{
	std::vector<std::string> words;
	std::regex digits("[0-9]*7[0-9]");

	for (long i = 0; i < 1500; i++)
		words.push_back(std::to_string(i * request % 9973));
	std::sort(words.begin(), words.end());
	return std::to_string(std::count_if(words.begin(), words.end(), [&](const auto &word) {
		return std::regex_match(word, digits);
	}));
}

__attribute__((noipa)) void serve(Store<std::string> &store, Clock::time_point end)
{
	for (long request = 1; Clock::now() < end; request++)
		store.save(parse(request));
}
} // namespace shop

int main(int, char **argv)
{
	shop::Store<std::string> store;
	auto end = shop::Clock::now() + std::chrono::milliseconds(long(1000 * std::stod(argv[1])));
	std::thread other(shop::serve, std::ref(store), end);

	std::cout << "ready" << std::endl;
	shop::serve(store, end);
	other.join();
}
