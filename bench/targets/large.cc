/* One unit of a large program. Built with each UNIT from 0 up, and NEXT being the one after it in a
 * ring. Usage: large THREADS. Each thread calls through every unit and sleeps in the last. */
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unistd.h>
#include <unordered_map>
#include <utility>
#include <vector>

#ifndef UNIT
#define UNIT 0
#define NEXT 0
#endif
#define JOIN(left, right) left##right
#define NAMESPACE(number) JOIN(unit, number)
#define THIS_UNIT NAMESPACE(UNIT)
#define NEXT_UNIT NAMESPACE(NEXT)

inline std::atomic<int> parked;

namespace NEXT_UNIT
{
int serve(int load);
}

namespace THIS_UNIT
{

template <int Kind> struct Record {
    std::string name;
    std::vector<long> values;
    std::shared_ptr<Record> parent;
};

/* The bulk of the debug data: standard containers over a type that no other unit has. */
template <int Kind> __attribute__((noinline)) int tabulate(int load)
{
    std::map<std::string, Record<Kind>> by_name;
    std::unordered_map<int, Record<Kind>> by_number;
    std::deque<Record<Kind>> queue;
    for (int i = 0; i < load; i++) {
        Record<Kind> record{std::to_string(i * Kind), {i}, std::make_shared<Record<Kind>>()};
        queue.push_back(by_number[i] = by_name[record.name] = record);
    }
    std::vector<Record<Kind>> sorted(queue.begin(), queue.end());
    std::sort(sorted.begin(), sorted.end(),
              [](const auto &left, const auto &right) { return left.name < right.name; });
    return static_cast<int>(sorted.size() + by_name.size());
}

__attribute__((always_inline)) inline int forward(int load)
{
#if NEXT == 0
    parked++;
    return load + pause();
#else
    return load + NEXT_UNIT::serve(load);
#endif
}

__attribute__((noinline)) int serve(int load)
{
    int rows = tabulate<1>(load) + tabulate<2>(load) + tabulate<3>(load);
    return rows + forward(load);
}

} // namespace THIS_UNIT

#if UNIT == 0
int main(int, char **argv)
{
    int threads = std::stoi(argv[1]);
    for (int i = 0; i < threads; i++)
        std::thread([i] { unit0::serve(i + 1); }).detach();
    while (parked < threads)
        usleep(1000);
    usleep(20000);
    std::puts("ready");
    std::fflush(stdout);
    return pause();
}
#endif
