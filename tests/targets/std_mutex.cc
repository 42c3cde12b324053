// Two threads that take two std::mutex in opposite orders.
#include "target.h"

#include <atomic>
#include <mutex>
#include <thread>

namespace bank
{
std::mutex left, right;
std::atomic<int> holding;

FRAME void take(std::mutex &first, std::mutex &second)
{
    const std::lock_guard<std::mutex> outer(first);
    if (++holding == 2)
        ready();
    while (holding < 2)
        std::this_thread::yield();
    const std::lock_guard<std::mutex> inner(second); // in take
}
} // namespace bank

int main()
{
    std::thread other([] { bank::take(bank::right, bank::left); });
    bank::take(bank::left, bank::right);
    other.join();
}
