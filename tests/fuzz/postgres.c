/* PostgreSQL's lock table. The input is a list of changes to a small table, in which one backend
 * holds a lock, the second waits for it, and the third waits behind the second. */
#include "fuzz.h"

#include "runtime/postgres/lock_table.h"

enum { BASE = 0x10000, NAMES = BASE + 0x100, TIES = BASE + 0x200, RECORDS = BASE + 0x400 };
enum { BACKENDS = 3, TIE_SIZE = 64, RECORD_SIZE = 256, LATCH_AT = 32, REQUEST_AT = 96, PID = 70 };

static uint8_t memory[SMALLEST_PAGE];
static uint8_t word;

static size_t read_memory(struct page_supply *supply, uint64_t address, uint8_t *out, size_t size)
{
    (void)supply;
    const struct span bytes = span_from((struct span){memory, sizeof memory}, address - BASE);
    if (bytes.size)
        memcpy(out, bytes.data, min_size(size, bytes.size));
    return min_size(size, bytes.size);
}

static void put(uint64_t structure, uint64_t index, uint64_t value)
{
    store_integer(memory + (structure - BASE) + index * word, value, word);
}

static void append(uint64_t head, uint64_t *last, uint64_t link)
{
    put(*last, 1, link);
    put(link, 0, *last);
    put(link, 1, head);
    put(head, 0, link);
    *last = link;
}

static void build_table(void)
{
    static const uint64_t wanted[BACKENDS] = {0, 8, 1};
    const uint64_t list = BASE + 24, queue = list + UINT64_C(2) * word;
    uint64_t last_tie = list, last_waiter = queue;
    memset(memory, 0, sizeof memory);
    put(NAMES, 0, NAMES + 16);
    memcpy(memory + (NAMES + 16 - BASE), "relation", sizeof "relation");
    for (uint64_t i = 0; i < BACKENDS; i++) {
        const uint64_t tie = TIES + i * TIE_SIZE, record = RECORDS + i * RECORD_SIZE;
        put(tie, 0, BASE);
        put(tie, 1, record);
        put(tie, 2, record);
        put(tie, 3, wanted[i] ? 0 : 2);
        append(list, &last_tie, tie + UINT64_C(3) * word + 8);
        put(record + LATCH_AT + 12, 0, PID + i);
        if (!wanted[i])
            continue;
        put(record + REQUEST_AT, 0, BASE);
        put(record + REQUEST_AT, 1, tie);
        put(record + REQUEST_AT, 2, wanted[i]);
        append(queue, &last_waiter, record);
    }
}

/* Returns the pid of the backend that blocks this one, or 0. */
static int32_t read_blocker(uint32_t index)
{
    const uint64_t record = RECORDS + (uint64_t)index * RECORD_SIZE;
    const struct postgres_backend backend = {
        record, record + LATCH_AT, PID + index, {NAMES, NAMES + (uint64_t)word}};
    struct page_supply supply = {.read = read_memory};
    struct heap heap;
    struct lock lock = {0};
    heap_init(&heap, &supply, word);
    const enum postgres_reading reading = postgres_read_wait(&heap, &backend, &lock);
    heap_forget(&heap);
    require((reading == POSTGRES_BLOCKED) == (lock.holder == HOLDER_THREAD && lock.owner > 0));
    require(memchr(lock.subject, 0, sizeof lock.subject));
    return lock.owner;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader in = {.rest = {data, size}};
    word = reader_integer(&in, 1) & 1 ? 4 : 8;
    build_table();
    require(read_blocker(0) == 0 && read_blocker(1) == PID && read_blocker(2) == PID + 1);
    while (in.rest.size && !in.failed) {
        const size_t at = (size_t)reader_integer(&in, 2) % (sizeof memory / 2);
        memory[at] ^= (uint8_t)reader_integer(&in, 1);
    }
    for (uint32_t i = 0; i < BACKENDS; i++)
        read_blocker(i);
    return 0;
}
