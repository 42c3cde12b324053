/* usage: heap_invariant [swap | CORE]
 *
 * Keeps writing, giving up, moving, unmapping and mapping the pages of its heap. At every moment
 * each page holds the version that a global table gives, except in the region that is being worked
 * on. With `swap` the regions hold mostly zeros, and keep trading places. Given a core of itself,
 * it checks that instead, and prints how many pages are wrong. Link it statically, so that the
 * table has one address. */
#include "target.h"

#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/resource.h>

enum {
    PAGE = 4096,
    PAGES = 512,
    REGION = PAGES * PAGE,
    REGIONS = 16,
    SLOTS = 20,
    LAST = PAGE / 8 - 1
};

static volatile struct ledger {
    uint64_t busy; /* a bit for each region that is being worked on */
    char *address[REGIONS];
    uint32_t version[REGIONS][PAGES];
} ledger;

static char *slots;
static uint32_t clock_of_versions;

static unsigned below(unsigned limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % limit;
}

static volatile uint64_t *page_of(unsigned region, unsigned page)
{
    return (volatile uint64_t *)(ledger.address[region] + (size_t)page * PAGE);
}

static void write_page(unsigned region, unsigned page)
{
    page_of(region, page)[0] = page_of(region, page)[LAST] = ledger.version[region][page] =
        ++clock_of_versions;
}

/* Slots lie apart, so that regions never merge into one mapping. */
static char *free_slot(void)
{
    for (;;) {
        char *slot = slots + (size_t)below(SLOTS) * 2 * REGION;
        unsigned users = 0;
        for (unsigned region = 0; region < REGIONS; region++)
            users += ledger.address[region] == slot;
        if (!users)
            return slot;
    }
}

static void map_region(unsigned region, char *address, unsigned stride)
{
    CHECK(mmap(address, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) == address);
    madvise(address, REGION, MADV_NOHUGEPAGE);
    ledger.address[region] = address;
    for (unsigned page = 0; page < PAGES; page++) {
        ledger.version[region][page] = 0;
        if (page % stride == 0)
            write_page(region, page);
    }
}

static void move_region(unsigned region, char *to)
{
    CHECK(mremap(ledger.address[region], REGION, REGION, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
    ledger.address[region] = to;
}

static void swap_regions(unsigned region, unsigned other)
{
    char *old = ledger.address[region];
    ledger.busy |= 1U << other;
    move_region(region, free_slot());
    move_region(other, old);
}

static void change_mapping(unsigned region)
{
    char *old = ledger.address[region];
    switch (below(4)) {
    case 0:
        map_region(region, old, 1 + below(3));
        break;
    case 1:
        map_region(region, free_slot(), 1);
        munmap(old, REGION);
        break;
    case 2:
        swap_regions(region, (region + 1) % REGIONS);
        break;
    default:
        mprotect(old, REGION, PROT_NONE);
        usleep(5000);
        mprotect(old, REGION, PROT_READ | PROT_WRITE);
    }
}

static void change_page(unsigned region, unsigned page)
{
    const unsigned choice = below(8);
    if (choice > 2) {
        write_page(region, page);
        return;
    }
    ledger.version[region][page] = 0;
    if (choice == 0)
        page_of(region, page)[0] = page_of(region, page)[LAST] = 0;
    else
        madvise((char *)page_of(region, page), PAGE, MADV_DONTNEED);
    /* Reading a page that was given up maps the kernel's page of zeros. */
    CHECK(choice == 1 || page_of(region, page)[0] == 0);
}

/* The kernel tracks written pages by making the next write to each fault. */
static int tracking_has_restarted(void)
{
    static volatile char canary[2 * PAGE];
    static struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    canary[PAGE] = 1;
    getrusage(RUSAGE_SELF, &after);
    return after.ru_minflt != before.ru_minflt;
}

/* So many written pages call for a further round of copying. */
static void write_burst(void)
{
    for (unsigned region = 0; region < REGIONS / 3; region++) {
        ledger.busy = 1U << region;
        for (unsigned page = 0; page < PAGES; page++)
            write_page(region, page);
    }
}

static void map_heap(unsigned stride)
{
    const size_t size = (size_t)(2 * SLOTS + 1) * REGION;
    char *area = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    slots = area + (REGION - (uintptr_t)area % REGION);
    for (unsigned region = 0; region < REGIONS; region++)
        map_region(region, free_slot(), stride);
}

/* The kernel marks nothing in a region that is moved whole. Zeros look alike in every region, and
 * the last four have untouched pages where their partners have data. */
static _Noreturn void keep_swapping(void)
{
    map_heap(PAGES);
    for (unsigned region = 0; region < REGIONS; region++)
        for (unsigned page = 1; page < PAGES; page++)
            if (page % 200 == 50 + region % 2 * 100)
                write_page(region, page);
            else if (region < REGIONS - 4)
                page_of(region, page)[0] = 0;
    ready();
    for (;;) {
        const unsigned region = below(REGIONS);
        ledger.busy = 1U << region;
        swap_regions(region, region ^ 1);
        if (tracking_has_restarted())
            write_burst();
        ledger.busy = 0;
        usleep(10000);
    }
}

static _Noreturn void churn(void)
{
    map_heap(1);
    ready();
    for (unsigned turn = 1;; turn++) {
        const unsigned region = below(REGIONS);
        ledger.busy = 1U << region;
        if (turn % 64 == 0)
            change_mapping(region);
        else
            change_page(region, below(PAGES));
        if (turn % 16 == 0 && tracking_has_restarted())
            write_burst();
        ledger.busy = 0;
        usleep(2000);
    }
}

/* Reads memory of the core's process that lies in one page. */
static int read_core(int core, uintptr_t address, void *out, size_t size)
{
    static Elf64_Ehdr header;
    static Elf64_Phdr segments[1024];
    if (!header.e_phnum) {
        CHECK(pread(core, &header, sizeof header, 0) == sizeof header && header.e_phnum <= 1024);
        CHECK(pread(core, segments, sizeof segments, (off_t)header.e_phoff) > 0);
    }
    memset(out, 0, size);
    for (const Elf64_Phdr *at = segments; at < segments + header.e_phnum; at++)
        if (at->p_type == PT_LOAD && address - at->p_vaddr < at->p_memsz)
            return address - at->p_vaddr >= at->p_filesz ||
                   pread(core, out, size, (off_t)(at->p_offset + address - at->p_vaddr)) > 0;
    return 0;
}

static unsigned count_wrong_pages(int core)
{
    static struct ledger saved;
    for (size_t at = 0; at < sizeof saved; at += 8)
        CHECK(read_core(core, (uintptr_t)&ledger + at, (char *)&saved + at, 8));
    unsigned wrong = 0;
    uint64_t words[PAGE / 8];
    for (unsigned region = 0; region < REGIONS; region++)
        for (size_t page = 0; page < PAGES && !(saved.busy >> region & 1); page++)
            wrong +=
                !read_core(core, (uintptr_t)saved.address[region] + page * PAGE, words, PAGE) ||
                words[0] != saved.version[region][page] || words[LAST] != words[0];
    return wrong;
}

int main(int count, char **arguments)
{
    if (count < 2)
        churn();
    if (strcmp(arguments[1], "swap") == 0)
        keep_swapping();
    printf("%u wrong\n", count_wrong_pages(open(arguments[1], O_RDONLY)));
    return 0;
}
