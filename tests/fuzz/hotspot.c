/* HotSpot's reader, on the core of a real JVM that lies beside this program as hotspot.core. The
 * input is a list of words to overwrite in the pages that the reader asks for, and in the stacks.
 */
#include "fuzz.h"

#include <sys/stat.h>

#include "core/reader.h"
#include "runtime/runtime.h"
#include "target/source.h"
#include "unwind/walk.h"

int LLVMFuzzerInitialize(const int *argument_count, char ***arguments);

/* A worker keeps its tables until it exits, so they have no destructors. */
const char *__asan_default_options(void); // NOLINT: the sanitizer's name
const char *__asan_default_options(void)  // NOLINT
{
    return "detect_leaks=0";
}

/* A change is the number of a page or a stack, an offset in it, a width and a value. One that is
 * fleeting shows only in the reader's cache, as if the word had changed before its second reading.
 */
enum { CHANGE_SIZE = 13, IN_STACK = 0x8000, IS_FLEETING = 0x4000 };

static struct snapshot snapshot;
static struct progress progress;
static const struct lookup_settings settings = {.no_lines = true};
static struct memory_reader *core;
static struct span changes;
/* The pages that the reader asks for while nothing is damaged. */
static struct table page_by_number;
/* Those of them that this input changes, so that the others cost nothing. */
static struct table changed_pages;

static struct opened_file open_file(struct opener *opener, const struct open_request *request)
{
    (void)opener;
    return open_directly(request, &(struct file_grant){0}, &settings, &progress);
}

static struct opener opener = {open_file};
static struct objects objects = {
    .settings = &settings, .opener = &opener, .progress = &progress, .naming = &runtime_naming};
static struct unwinder_state unwinder = {
    .objects = &objects, .settings.unwinder = UNWINDER_LIBDW, .hooks = &runtime_unwinding};

/* Values are added, so that a small one turns a pointer into a plausible other pointer. */
static void damage(uint64_t kinds, uint64_t index, size_t count, uint8_t *bytes, size_t size)
{
    for (struct reader in = {.rest = changes}; in.rest.size >= CHANGE_SIZE && size >= 16;) {
        const uint64_t number = reader_integer(&in, 2);
        uint8_t *word = bytes + reader_integer(&in, 2) * 2 % (size - 8);
        const size_t width = (size_t)1 << reader_integer(&in, 1) % 4;
        const uint64_t value = reader_integer(&in, 8);
        if (((number ^ kinds) & IN_STACK) == 0 && (number & ~kinds & IS_FLEETING) == 0 &&
            number % IS_FLEETING % count == index)
            store_integer(word, load_integer(word, width) + value, width);
    }
}

static size_t read_pages(uint64_t kinds, uint64_t address, uint8_t *out, size_t size)
{
    size_t done = 0;
    for (uint8_t page[SMALLEST_PAGE]; done < size;) {
        const uint64_t number = (address + done) / SMALLEST_PAGE;
        const size_t skipped = (address + done) % SMALLEST_PAGE;
        const size_t length = min_size(sizeof page - skipped, size - done);
        if (core->read(core, number * SMALLEST_PAGE, page, sizeof page) != sizeof page)
            break;
        const size_t index = table_find(&page_by_number, number);
        if (index != NOT_FOUND && table_find(&changed_pages, index) != NOT_FOUND)
            damage(kinds, index, page_by_number.count, page, sizeof page);
        else if (index == NOT_FOUND && !changes.size)
            table_add(&page_by_number, number, page_by_number.count);
        memcpy(out + done, page + skipped, length);
        done += length;
    }
    return done;
}

static size_t read_damaged(struct page_supply *supply, uint64_t address, uint8_t *out, size_t size)
{
    (void)supply;
    return read_pages(IS_FLEETING, address, out, size);
}

static void read_again(struct page_supply *supply, struct range *ranges, size_t count, uint8_t *out)
{
    (void)supply;
    for (struct range *range = ranges; range < ranges + count; range++) {
        const size_t size = range_size(*range);
        range->end = range->start + read_pages(0, range->start, out, size);
        out += size;
    }
}

static bool extend_nothing(struct page_supply *supply, struct thread *thread, uint64_t address)
{
    (void)supply, (void)thread, (void)address;
    return false;
}

static bool is_still(struct page_supply *supply, const struct thread *thread)
{
    (void)supply;
    return (changes.size + (uint32_t)thread->tid) % 4;
}

static struct thread damaged_thread(const struct process *process, size_t index)
{
    const struct thread *whole = &process->threads[index];
    struct thread thread = {.tid = whole->tid,
                            .capture.method = whole->capture.method,
                            .capture.registers = whole->capture.registers,
                            .capture.stack_top = whole->capture.stack_top,
                            .wait = {.in_call = whole->wait.in_call, .call = whole->wait.call}};
    memory_merge(&thread.capture.stack_copy, &whole->capture.stack_copy);
    for (size_t i = 0; i < thread.capture.stack_copy.count; i++)
        damage(IN_STACK, index, process->thread_count, thread.capture.stack_copy.segments[i].data,
               thread.capture.stack_copy.segments[i].size);
    thread.stack = unwind_thread(&unwinder, &(struct walk_request){.process = process,
                                                                   .thread = &thread,
                                                                   .ends_in_generated_code = true});
    return thread;
}

/* Returns how many of the runtime's frames were found. */
static size_t inspect_damaged(struct span input)
{
    changes = input;
    table_deinit(&changed_pages);
    changed_pages = (struct table){0};
    for (size_t at = 0; at + CHANGE_SIZE <= input.size; at += CHANGE_SIZE)
        if (!(span_integer(input, at, 2) & IN_STACK))
            table_add_new(&changed_pages,
                          span_integer(input, at, 2) % IS_FLEETING % page_by_number.count);
    struct process process = snapshot.processes[0];
    /* Timers are read only where the time is known, which in a core it is not. */
    process.clocks.known = true;
    process.threads = ALLOCATE(struct thread, process.thread_count);
    for (size_t i = 0; i < process.thread_count; i++)
        process.threads[i] = damaged_thread(snapshot.processes, i);
    runtime_inspect(&unwinder, &process,
                    &(struct page_supply){.extend_stack = extend_nothing,
                                          .read = read_damaged,
                                          .read_ranges = read_again,
                                          .is_still = is_still});
    size_t found = 0;
    for (size_t i = 0; i < process.thread_count; i++) {
        const struct thread *thread = &process.threads[i];
        for (size_t p = 0; p < thread->stack.place_count; p++, found++)
            require(thread->stack.places[p].frame < thread->stack.count);
        require((thread->wait.lock.holder == HOLDER_THREAD) == (thread->wait.lock.owner > 0));
        thread_deinit(&process.threads[i]);
    }
    for (size_t i = 0; i < process.tasks.count; i++) {
        const struct task_group *group = &process.tasks.groups[i];
        for (size_t m = 0; m < group->member_count; m++) {
            const struct wait *wait = group->members[m].wait;
            require(!wait || (wait->lock.holder == HOLDER_TASK) == (wait->lock.owner_task != 0));
        }
    }
    tasks_deinit(&process.tasks);
    free(process.threads);
    free(process.runtime_note);
    return found;
}

static void define_files(void)
{
    for (uint32_t i = 0; i < snapshot.file_count; i++) {
        const struct file *file = snapshot.files[i];
        objects_define(&objects, i,
                       &(struct file){.path = text_copy(file->path),
                                      .arch = file->arch,
                                      .link_address = file->link_address,
                                      .build_id = file->build_id});
    }
}

int LLVMFuzzerInitialize(const int *argument_count, char ***arguments)
{
    (void)argument_count;
    AUTO_FREE char *path = text_format("%s.core", (*arguments)[0]);
    AUTO_CLOSE const int fd = openat(AT_FDCWD, path, O_RDONLY);
    struct stat status;
    require(fstat(fd, &status) == 0);
    const size_t size = (size_t)status.st_size;
    const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    struct error error;
    require(bytes != MAP_FAILED && core_read((struct span){bytes, size}, &snapshot, &error));
    core = snapshot.processes->space.source->open(snapshot.processes);
    define_files();
    require(inspect_damaged((struct span){0}) > 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    inspect_damaged((struct span){data, size});
    return 0;
}
