/* CPython's entry in the table of runtimes. */
#include "runtime/python/origins.h"
#include "runtime/python/reader.h"

static bool claims(const struct object *object)
{
    return python_find_runtime(object);
}

static void inspect(struct inspection *inspection)
{
    struct python python = {.inspection = inspection,
                            .heap = &inspection->heap,
                            .roster = &inspection->roster,
                            .turns = {python_count_turns, python_awaits_gil},
                            .runtime = inspection->bias + python_find_runtime(inspection->object)};
    if (!python_find_layout(&python))
        return;
    /* Before 3.11 frames have no anchors, but nearly each has a call of the evaluator to itself. */
    python.interpreter =
        (struct interpreter){.inspection = inspection,
                             .read_chain = python_read_chain,
                             .name_frame = python_name_frame,
                             .evaluator = python.minor < 11 ? "_PyEval_EvalFrameDefault" : NULL,
                             .has_ended = python_has_ended,
                             .trail_of = python_trail_of,
                             .turns = &python.turns,
                             .calls_out_with_whole_frames = true};
    python_read_threads(&python);
    if (interpreter_read_stacks(&python.interpreter)) {
        python_read_locks(&python);
        python_read_tasks(&python);
        python_read_greenlets(&python);
        tasks_sort(&inspection->process->tasks);
    }
    python_forget_threads(&python);
}

const struct runtime runtime_python = {.keyword = PYTHON_KEYWORD,
                                       .title = "Python",
                                       .claims = claims,
                                       .inspect = inspect,
                                       .label_place = python_label_place,
                                       .label_process = python_label_process};
