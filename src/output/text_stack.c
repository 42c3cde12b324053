#include "output/text.h"

#include <inttypes.h>

#include "analysis/own_code.h"

void text_color(struct printer *printer, enum color color)
{
    static const char *const codes[] = {
        [PLAIN] = "\033[m",     [HEADING] = "\033[1m",   [ALARM] = "\033[1;31m",
        [ADDRESS] = "\033[34m", [FUNCTION] = "\033[33m", [PATH] = "\033[32m",
        [DOUBT] = "\033[35m",   [LIBRARY] = "\033[2m",   [WAIT] = "\033[36m",
    };
    if (printer->settings->color)
        print(printer, codes[color]);
}

void text_colored(struct printer *printer, enum color color, const char *string)
{
    text_color(printer, color);
    escape_for_terminal(&printer->out, string);
    text_color(printer, PLAIN);
}

void text_line(struct printer *printer, const char *lead, enum color color, const char *string)
{
    if (!string)
        return;
    print(printer, lead);
    if (color == PLAIN)
        escape_for_terminal(&printer->out, string);
    else
        text_colored(printer, color, string);
    print(printer, "\n");
}

void text_count(struct printer *printer, const char *lead, uint64_t count, const char *one,
                const char *many)
{
    buffer_format(&printer->out, "%s%" PRIu64 " %s", lead, count, count == 1 ? one : many);
}

bool text_list_item(struct printer *printer, const char *lead, size_t listed, size_t most)
{
    print(printer, !listed ? lead : listed < most ? ", " : ", ...");
    return listed < most;
}

void text_process_label(struct printer *printer, const char *lead, const struct process *process)
{
    print(printer, lead);
    print_number(printer, process->pid);
    print(printer, " ");
    escape_quoted(&printer->out, process->name);
    if (printer->snapshot->host_count > 1) {
        print(printer, " on ");
        escape_for_terminal(&printer->out, host_label(&printer->snapshot->hosts[process->host]));
    }
}

void text_frame_place(struct printer *printer, const struct named_frame *named)
{
    const struct place *place = named->place;
    const bool is_library = printer->settings->color && is_library_frame(named);
    text_colored(printer, is_library ? LIBRARY : FUNCTION,
                 place->function ? place->function : "??");
    print(printer, " (");
    if (named->guessed)
        text_colored(printer, DOUBT, "?");
    else if (named->arguments)
        escape_for_terminal(&printer->out, named->arguments);
    print(printer, ")");
    if (place->source && place->line) {
        print(printer, " at ");
        text_colored(printer, is_library ? LIBRARY : PATH, place->source);
        print(printer, ":");
        print_number(printer, place->line);
    } else if (named->path) {
        print(printer, " from ");
        text_colored(printer, is_library ? LIBRARY : PATH, named->path);
    }
}

void text_own_place(struct printer *printer, const struct actor *actor, const char *before,
                    const char *after)
{
    const struct named_frame *own = printer_own_frame(printer, actor);
    if (!own)
        return;
    print(printer, before);
    text_frame_place(printer, own);
    print(printer, after);
}

static void remember_unnamed(struct text *text, const struct process *process,
                             const struct module *module)
{
    const size_t index = table_find(&text->unnamed_index, module->file);
    if (index == NOT_FOUND) {
        table_add(&text->unnamed_index, module->file, text->unnamed_count);
        *PUSH(text->unnamed, text->unnamed_count) = (struct unnamed_module){process, module, false};
    } else {
        text->unnamed[index].is_in_others |= text->unnamed[index].process != process;
    }
}

static void print_frame(struct text *text, const struct process *process,
                        const struct named_frame *named)
{
    struct printer *printer = text->printer;
    print(printer, "#");
    buffer_add_decimal(&printer->out, named->number);
    print(printer, named->number < 10 ? "  " : " ");
    if (named->frame->is_signal) {
        print(printer, "<signal handler called>\n");
        return;
    }
    text_color(printer, ADDRESS);
    print(printer, "0x");
    buffer_add_hex(&printer->out, named->frame->pc,
                   process->arch ? 2U * process->arch->word_size : 16);
    text_color(printer, PLAIN);
    print(printer, " in ");
    text_frame_place(printer, named);
    print(printer, "\n");
    if (!named->place->function && named->module)
        remember_unnamed(text, process, named->module);
}

static void note_frames(struct printer *printer, const struct stack *stack,
                        const struct backtrace *backtrace)
{
    if (backtrace->omitted)
        buffer_format(&printer->out, NOTE "frames %zu to %zu are omitted (see --max-frames)\n",
                      backtrace->omitted_from, backtrace->omitted_from + backtrace->omitted - 1);
    bool guessed = false, unconfirmed = false;
    for (size_t i = 0; i < backtrace->count; i++) {
        guessed |= backtrace->frames[i].frame->guessed;
        unconfirmed |= backtrace->frames[i].place->guessed;
    }
    if (guessed && stack->code_moved)
        print(
            printer, NOTE
            "frames marked (?) are in doubt: code there was loaded or unloaded during the dump\n");
    else if (guessed)
        print(printer, NOTE "frames marked (?) were found by searching the stack\n");
    else if (unconfirmed)
        print(printer,
              NOTE "frames marked (?) were read while the thread ran, or have no sure line\n");
    for (size_t i = 0; guessed && i < backtrace->count; i++)
        if (backtrace->frames[i].guessed && !backtrace->frames[i].frame->pc &&
            !backtrace->frames[i].inlined)
            buffer_format(&printer->out,
                          NOTE "frame %zu is unknown: a caller that left no return address\n",
                          backtrace->frames[i].number);
}

const char *text_end_explanation(enum stack_end end)
{
    static const char *const explanations[END_COUNT] = {
        [END_NONE] = "no stack: it was not captured",
        [END_RUNNING] = "no stack: it is running and was not stopped",
        [END_UNCONFIRMED] = "no stack: it kept running while it was read, and was not stopped",
        [END_NO_ACCESS] = "no stack: its registers or memory could not be read",
        [END_EXITED] = "no stack: it has exited",
        [END_KERNEL_ONLY] = "no user stack: it runs in the kernel alone",
        [END_MEMORY_MISSING] = "stack ends early: it goes on in memory that could not be read",
        [END_REGISTER_UNKNOWN] =
            "stack ends early: the next frame needs a register that is not known",
        [END_NO_UNWIND_INFO] =
            "stack ends here: no unwind table covers the last frame, and no caller was found",
        [END_GUESS_NEEDED] = "stack ends early: going on needs a search, which --no-guess forbids",
        [END_BAD_ADDRESS] =
            "stack ends early: it may be smashed, for the next return address is not in code",
        [END_LOOP] = "stack ends early: it may be smashed, for its frames form a loop",
        [END_FRAME_LIMIT] = "stack ends early: it is deeper than the limit on frames",
        [END_DEADLINE] = "stack ends early: the deadline came first",
        [END_UNWINDER_FAILED] =
            "stack ends early: the unwinder crashed, hung or could not be started",
        [END_UNRECORDED] = "stack ends here: the report does not say why",
        [END_CODE_MOVED] =
            "stack ends early: it goes on in code that was loaded or unloaded during the dump",
        [END_SIZE_LIMIT] = "stack ends early: it is larger than ustack's limit of 64 MiB",
        [END_MEMORY_BUDGET] =
            "stack ends early: ustack's cgroup has too little memory to copy more",
        [END_SAMPLE_FULL] =
            "stack ends early: it is deeper than the 63 KiB that a perf sample holds",
        [END_OTHER_STACK] =
            "stack ends early: it goes on in another stack, which could not be copied with it",
    };
    return explanations[end];
}

static void note_end(struct printer *printer, const struct stack *stack)
{
    /* Libraries of fibers end their stacks with a return address of 0 on purpose, so that is no
     * sign of a smashed stack. */
    if (stack->end == END_BAD_ADDRESS && !stack->end_address) {
        print(printer, NOTE "stack ends here: the next return address is 0\n");
        return;
    }
    const char *explanation = text_end_explanation(stack->end);
    if (!explanation)
        return;
    print(printer, NOTE);
    text_colored(printer, DOUBT, explanation);
    if (stack->end == END_BAD_ADDRESS || (stack->end == END_MEMORY_MISSING && stack->end_address))
        buffer_format(&printer->out, " (0x%" PRIx64 ")", stack->end_address);
    print(printer, "\n");
}

static bool prints_alike(const struct stack *a, const struct stack *b)
{
    bool alike = stack_same_frames(a, b) && a->code_moved == b->code_moved;
    for (size_t i = 0; alike && i < a->count; i++)
        alike = a->frames[i].exact == b->frames[i].exact &&
                a->frames[i].is_signal == b->frames[i].is_signal;
    return alike;
}

static void print_frames(struct text *text, struct thread_ref ref)
{
    enum { MOST_FRAMES_KEPT = 256 };
    struct printer *printer = text->printer;
    const struct process *process = &printer->snapshot->processes[ref.process];
    const struct thread *thread = &process->threads[ref.thread];
    const bool is_plain = !thread->argument_count && !thread->stack.place_count;
    if (is_plain && text->last_process == process &&
        prints_alike(text->last_stack, &thread->stack)) {
        buffer_add(&printer->out, text->last_frames.data, text->last_frames.size);
        return;
    }
    const struct backtrace *backtrace = printer_backtrace(printer, ref);
    const bool keep = is_plain && backtrace->count <= MOST_FRAMES_KEPT;
    const size_t start = printer->out.size;
    for (size_t i = 0; i < backtrace->count && (keep || printer_make_room(printer)); i++)
        print_frame(text, process, &backtrace->frames[i]);
    if (!printer->settings->frames_only)
        note_frames(printer, &thread->stack, backtrace);
    if (!keep)
        return;
    text->last_process = process;
    text->last_stack = &thread->stack;
    text->last_frames.size = 0;
    buffer_add(&text->last_frames, printer->out.data + start, printer->out.size - start);
}

void text_stack(struct text *text, struct thread_ref ref)
{
    struct printer *printer = text->printer;
    const struct process *process = &printer->snapshot->processes[ref.process];
    const struct thread *thread = &process->threads[ref.thread];
    text_color(printer, thread->diagnosis.deadlocked || thread->fatal_signal ? ALARM : HEADING);
    print(printer, "Thread ");
    buffer_add_decimal(&printer->out, printer_history(printer, ref)->number);
    print(printer, " (LWP ");
    print_number(printer, thread->tid);
    if (!printer->settings->no_thread_names && *thread->name) {
        print(printer, " ");
        escape_quoted(&printer->out, thread->name);
    }
    print(printer, "):");
    text_color(printer, PLAIN);
    print(printer, "\n");
    if (printer_make_room(printer))
        print_frames(text, ref);
    if (!printer->settings->frames_only)
        note_end(printer, &thread->stack);
}
