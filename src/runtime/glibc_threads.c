#include "runtime/glibc_threads.h"

#include "runtime/kit/heap.h"

enum { LARGEST_HEADER = 768, LARGEST_DESCRIPTOR = 2400, LARGEST_TID = 1 << 22 };

/* In every release the id follows the links of a circular list of all threads. No other pair of
 * words near it points to two nodes that point back. */
static struct lock_evidence search(const struct examination *examination, uint64_t from,
                                   int direction, size_t reach)
{
    const uint8_t word = examination->process->arch->word_size;
    struct lock_evidence found = {0};
    struct heap heap;
    heap_init(&heap, examination->supply, word);
    for (uint64_t distance = 0; !found.size && distance < reach; distance += word) {
        const uint64_t node = from - from % word + (uint64_t)direction * distance;
        const uint64_t id = heap_integer(&heap, node + 2 * (uint64_t)word, 4);
        const uint64_t next = heap_word(&heap, node), previous = heap_word(&heap, node + word);
        if (id && id <= LARGEST_TID && next && previous && next != node &&
            heap_word(&heap, next + word) == node && heap_word(&heap, previous) == node)
            found = (struct lock_evidence){node + 2 * (uint64_t)word, id, 4};
    }
    heap_forget(&heap);
    return found;
}

struct lock_evidence glibc_tid_from_descriptor(const struct examination *examination,
                                               uint64_t descriptor)
{
    return search(examination, descriptor, 1, LARGEST_HEADER);
}

struct lock_evidence glibc_tid_before(const struct examination *examination, uint64_t field)
{
    return search(examination, field - 2 * (uint64_t)examination->process->arch->word_size, -1,
                  LARGEST_DESCRIPTOR);
}
