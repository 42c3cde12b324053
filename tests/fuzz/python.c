/* CPython's heap, and native locks. No mutation would ever grow into a running interpreter, so the
 * input is a list of changes to the memory of real ones. Their cores lie in the folder
 * FUZZER.cores. */
#include "fuzz.h"

#include <glob.h>

#include "core/reader.h"
#include "runtime/runtime.h"
#include "target/source.h"
#include "unwind/walk.h"

enum { MOST_SUBJECTS = 64, MOST_CHANGES = 256 };

struct subject {
    struct snapshot snapshot;
    struct objects objects;
    struct unwinder_state unwinder;
    struct memory_reader *reader;
    uint64_t *pages; /* those that a reading of the unchanged core touches */
    size_t page_count;
};

struct change {
    uint64_t address, value;
    bool flickers;
};

struct changed_supply {
    struct page_supply supply;
    struct subject *subject;
    struct change changes[MOST_CHANGES];
    size_t change_count;
    uint64_t reads;
    bool is_running, records_pages;
};

static struct subject subjects[MOST_SUBJECTS];
static size_t subject_count;
static struct lookup_settings settings;
static struct progress progress;

static size_t read_changed(struct page_supply *supply, uint64_t address, uint8_t *out, size_t size)
{
    struct changed_supply *changed = CONTAINER_OF(supply, struct changed_supply, supply);
    struct subject *subject = changed->subject;
    const size_t got = subject->reader->read(subject->reader, address, out, size);
    for (size_t at = 0; changed->records_pages && at < got; at += SMALLEST_PAGE)
        *PUSH(subject->pages, subject->page_count) = address + at;
    changed->reads++;
    for (size_t i = 0; got >= sizeof(uint64_t) && i < changed->change_count; i++) {
        const struct change *change = &changed->changes[i];
        if (change->address - address <= got - sizeof(uint64_t) &&
            (!change->flickers || changed->reads % 3))
            store_integer(out + (change->address - address), change->value, sizeof(uint64_t));
    }
    return got;
}

static void read_ranges(struct page_supply *supply, struct range *ranges, size_t count,
                        uint8_t *out)
{
    for (size_t i = 0; i < count; i++) {
        const size_t size = range_size(ranges[i]);
        ranges[i].end = ranges[i].start + read_changed(supply, ranges[i].start, out, size);
        out += size;
    }
}

static bool is_still(struct page_supply *supply, const struct thread *thread)
{
    return !CONTAINER_OF(supply, struct changed_supply, supply)->is_running || thread->tid % 3 == 0;
}

static uint64_t sleep_number(struct page_supply *supply, const struct thread *thread)
{
    return is_still(supply, thread);
}

static struct whereabouts sample(struct page_supply *supply, const struct thread *thread)
{
    (void)supply;
    return (struct whereabouts){thread->tid % 3 == 1 ? thread->capture.registers.pc : 0, 0};
}

static bool extend_stack(struct page_supply *supply, struct thread *thread, uint64_t address)
{
    (void)supply, (void)thread, (void)address;
    return false;
}

static struct changed_supply supply_for(struct subject *subject)
{
    return (struct changed_supply){.supply = {.extend_stack = extend_stack,
                                              .read = read_changed,
                                              .is_still = is_still,
                                              .sleep_number = sleep_number,
                                              .sample = sample,
                                              .read_ranges = read_ranges},
                                   .subject = subject};
}

static size_t identify_locks(struct changed_supply *changed)
{
    const struct process *process = changed->subject->snapshot.processes;
    size_t found = 0;
    for (size_t t = 0; t < process->thread_count; t++) {
        struct thread *thread = &process->threads[t];
        if (wait_kind(&thread->wait) != CALL_FUTEX)
            continue;
        thread->wait.lock = runtime_identify_lock(
            &(struct examination){&changed->subject->objects, process, thread, &changed->supply});
        found += lock_has_holder(&thread->wait.lock.kind);
    }
    return found;
}

/* Returns how many Python frames and native locks were found, and leaves the process as it was. */
static size_t inspect(struct changed_supply *changed)
{
    struct process *process = changed->subject->snapshot.processes;
    AUTO_FREE struct thread *before = ALLOCATE(struct thread, process->thread_count);
    memcpy(before, process->threads, process->thread_count * sizeof *before);
    size_t found = identify_locks(changed);
    runtime_inspect(&changed->subject->unwinder, process, &changed->supply);
    for (size_t t = 0; t < process->thread_count; t++) {
        struct thread *thread = &process->threads[t];
        const struct stack *stack = &thread->stack;
        for (size_t i = 0; i < stack->place_count; i++, found++)
            require(stack->places[i].frame < stack->count && stack->places[i].place.function &&
                    (i == 0 || stack->places[i - 1].frame <= stack->places[i].frame));
        require((thread->wait.lock.holder == HOLDER_THREAD) == (thread->wait.lock.owner != 0));
        thread->wait.lock = before[t].wait.lock;
        /* A runtime that has replaced native frames may have left fewer. */
        thread->stack.count = min_size(stack->count, before[t].stack.count);
    }
    process_drop_runtimes(process);
    return found;
}

static struct opened_file open_file(struct opener *opener, const struct open_request *request)
{
    (void)opener;
    return open_directly(request, &(struct file_grant){0}, &settings, &progress);
}

static void walk_stacks(struct subject *subject)
{
    static struct opener opener = {open_file};
    subject->objects = (struct objects){
        .settings = &settings, .opener = &opener, .progress = &progress, .naming = &runtime_naming};
    subject->unwinder =
        (struct unwinder_state){.objects = &subject->objects, .hooks = &runtime_unwinding};
    for (uint32_t i = 0; i < subject->snapshot.file_count; i++)
        objects_define(&subject->objects, i, subject->snapshot.files[i]);
    const struct process *process = subject->snapshot.processes;
    for (size_t i = 0; i < process->thread_count; i++)
        process->threads[i].stack = unwind_thread(
            &subject->unwinder,
            &(struct walk_request){.process = process, .thread = &process->threads[i]});
}

static void load_subject(struct subject *subject, const char *path)
{
    AUTO_CLOSE const int fd = openat(AT_FDCWD, path, O_RDONLY);
    struct error error;
    require(core_read(map_file_of_size(fd, (uint64_t)lseek(fd, 0, SEEK_END)), &subject->snapshot,
                      &error));
    struct process *process = subject->snapshot.processes;
    /* Timers are read only where the time is known, which in a core it is not. */
    process->clocks.known = true;
    subject->reader = process->space.source->open(process);
    walk_stacks(subject);
    /* Only a live process lists its semaphores, so any futex stands in for one. */
    for (size_t i = 0; i < process->thread_count; i++)
        if (wait_kind(&process->threads[i].wait) == CALL_FUTEX)
            *PUSH(process->space.semaphores, process->space.semaphore_count) =
                (struct named_semaphore){process->threads[i].wait.arguments[0], i + 1};
    struct changed_supply unchanged = supply_for(subject);
    unchanged.records_pages = true;
    require(inspect(&unchanged) > 0);
}

int LLVMFuzzerInitialize(const int *count, char ***arguments); // NOLINT: libFuzzer's name
int LLVMFuzzerInitialize(const int *count, char ***arguments)  // NOLINT
{
    (void)count;
    AUTO_FREE char *pattern = text_format("%s.cores/*", **arguments);
    glob_t found;
    require(glob(pattern, 0, NULL, &found) == 0);
    for (; subject_count < min_size(found.gl_pathc, MOST_SUBJECTS); subject_count++)
        load_subject(&subjects[subject_count], found.gl_pathv[subject_count]);
    globfree(&found);
    return 0;
}

static uint64_t pick_address(const struct subject *subject, struct reader *in)
{
    const uint64_t page = subject->pages[reader_integer(in, 2) % subject->page_count];
    return page + reader_integer(in, 2) * sizeof(uint64_t) % SMALLEST_PAGE;
}

static uint64_t word_at(const struct subject *subject, uint64_t address)
{
    uint8_t bytes[sizeof(uint64_t)] = {0};
    subject->reader->read(subject->reader, address, bytes, sizeof bytes);
    return load_integer(bytes, sizeof bytes);
}

/* A word becomes a number, an address, a copy of another word, or a little more or less. */
static struct change pick_change(const struct subject *subject, struct reader *in)
{
    const uint64_t kind = reader_integer(in, 1), address = pick_address(subject, in);
    const uint64_t value = kind % 4 == 0   ? reader_varint(in)
                           : kind % 4 == 1 ? pick_address(subject, in)
                           : kind % 4 == 2
                               ? word_at(subject, pick_address(subject, in))
                               : word_at(subject, address) + reader_integer(in, 1) - 128;
    return (struct change){address, value, kind & 4};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader in = {{data, size}, false};
    struct changed_supply changed = supply_for(&subjects[reader_integer(&in, 1) % subject_count]);
    changed.is_running = reader_integer(&in, 1) & 1;
    while (in.rest.size && !in.failed && changed.change_count < MOST_CHANGES)
        changed.changes[changed.change_count++] = pick_change(changed.subject, &in);
    inspect(&changed);
    return 0;
}
