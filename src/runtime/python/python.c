/* CPython's entry in the table of runtimes. */
#include "runtime/python/asyncio.h"
#include "runtime/python/layout.h"
#include "runtime/python/locks.h"
#include "runtime/python/stacks.h"

enum { LISTING_ATTEMPTS = 8 };

static bool claims(const struct object *object)
{
    return python_find_runtime(object);
}

/* A thread that starts or ends can break the list under our feet. */
static void list_threads(struct python *python, struct python_threads *threads)
{
    for (int attempt = 1; !python_list_threads(python, threads); attempt++) {
        if (attempt == LISTING_ATTEMPTS || python->budget < 0) {
            python_note_damage(python);
            return;
        }
        python_threads_deinit(threads);
        python_read_afresh(python);
    }
}

static void read_threads(struct python *python)
{
    struct python_threads threads = {0};
    list_threads(python, &threads);
    for (size_t i = 0; i < threads.count; i++)
        threads.items[i].thread->runtime.runtime = RUNTIME_PYTHON;
    python_name_threads(python, &threads);
    python_read_stacks(python, &threads);
    python_read_locks(python, &threads);
    python_read_tasks(python, &threads);
    python_threads_deinit(&threads);
}

static void inspect(const struct inspection *inspection)
{
    struct python python = {.inspection = inspection,
                            .runtime = inspection->bias + python_find_runtime(inspection->object),
                            .budget = PYTHON_BUDGET};
    heap_init(&python.heap, inspection->supply, inspection->process->arch->word_size);
    python.heap.object = inspection->object;
    python.heap.bias = inspection->bias;
    if (python_find_layout(&python))
        read_threads(&python);
    heap_forget(&python.heap);
}

const struct runtime runtime_python = {.claims = claims, .inspect = inspect};
