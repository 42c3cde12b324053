/* Follows the three arrays of calls, and joins them with the sites of the native stack. */
#include "runtime/bash/shell.h"

/* A frame's `address` is that of its name, and its `code` that of its file's. Both are 0 for a top
 * level that is no file. */
static struct place read_names(const struct shell *shell, const struct chain_frame *frame)
{
    if (!frame->address)
        return (struct place){.function = text_copy("main"),
                              .source = text_copy(bash_pointer(shell, "command_execution_string")
                                                      ? "<command>"
                                                      : "<stdin>")};
    return (struct place){.function = bash_text(shell, frame->address, HEAP_LONGEST_NAME),
                          .source = bash_text(shell, frame->code, HEAP_LONGEST_NAME)};
}

/* The next call reuses the memory of the names at once, so a frame's `instruction` has their hash
 * above its line. */
static uint64_t stamp(struct place names, uint32_t line)
{
    return hash_text(hash_text(0, names.function), names.source) << 32 | line;
}

/* What a running shell has freed soon holds a command or a variable, which must not even be shown
 * as a guess. But a function may unset itself, so a reading of one moment needs no other proof. */
static bool are_names(const struct shell *shell, struct place names)
{
    return shell->heap->moment || bash_has_code(shell, names) ||
           sure_since_capture(shell->inspection->supply, shell->thread);
}

void bash_name_frame(struct interpreter *interpreter, struct chain_frame *frame)
{
    const struct shell *shell = CONTAINER_OF(interpreter, struct shell, interpreter);
    const struct place names = read_names(shell, frame);
    frame->place.function = names.function;
    frame->place.source = names.source;
    frame->place.line = (uint32_t)frame->instruction;
    heap_require(shell->heap, stamp(names, frame->place.line) == frame->instruction &&
                                  (!frame->address || are_names(shell, names)));
}

static uint32_t read_line(const struct shell *shell, uint64_t address)
{
    AUTO_FREE char *text = bash_text(shell, address, sizeof "-2147483648");
    char *end;
    const long long line = strtoll(text, &end, 10);
    heap_require(shell->heap, *text && !*end);
    return line > 0 ? (uint32_t)line : 0;
}

/* Gives each frame the line from which it has called the one before. Returns the line from which
 * the last was called, which is 0 for a script or a startup file. */
static uint32_t follow_arrays(const struct shell *shell, struct chain *chain)
{
    uint64_t elements[ARRAY_COUNT], texts[ARRAY_COUNT];
    memcpy(elements, shell->rings, sizeof elements);
    for (uint32_t line = 0;; line = read_line(shell, texts[ARRAY_LINES])) {
        size_t ended = 0, in_step = 0;
        for (size_t i = 0; i < ARRAY_COUNT; i++) {
            elements[i] = bash_word(shell, elements[i] + INDEX_SIZE, ELEMENT_NEXT);
            texts[i] = bash_word(shell, elements[i] + INDEX_SIZE, ELEMENT_TEXT);
            ended += elements[i] == shell->rings[i];
            in_step +=
                texts[i] && heap_integer(shell->heap, elements[i], INDEX_SIZE) == chain->count;
        }
        if (ended == ARRAY_COUNT || !heap_require(shell->heap, in_step == ARRAY_COUNT))
            return line;
        chain_add(chain, shell->heap,
                  (struct chain_frame){.address = texts[ARRAY_NAMES],
                                       .code = texts[ARRAY_SOURCES],
                                       .instruction = line});
    }
}

static struct chain_anchor anchor_in(const struct shell *shell, size_t host)
{
    struct chain_anchor anchor = {shell->thread->stack.frames[host].sp, 0};
    memory_read_word(&shell->thread->capture.stack_copy, anchor.address, shell->heap->word_size,
                     &anchor.link);
    return anchor;
}

/* Older versions do so in a command string, whose functions have the file "environment". */
static bool counts_from_zero(const struct shell *shell, const struct chain_frame *frame)
{
    return shell->is_before_5_1 && bash_pointer(shell, "command_execution_string") &&
           (!frame->address || bash_text_is(shell, frame->code, "environment"));
}

/* The arrays may have more calls than the native stack: one that is just beginning or ending, or
 * those that `exit` has jumped out of. Then it is not known whose a text is. */
static void join_sites(const struct shell *shell, struct chain *chain,
                       const struct call_sites *sites, size_t calls)
{
    const size_t found = sites->count - 1;
    size_t first_text = 0, host = 0;
    while (first_text < sites->count && !sites->items[first_text].in_text)
        first_text++;
    const size_t sharing = first_text == sites->count && calls > found ? calls - found : 0;
    const size_t trusted = sites->are_torn || calls < found ? 0
                           : calls - sharing > found        ? first_text
                                                            : chain->count;
    for (size_t i = 0; i < chain->count; i++) {
        struct chain_frame *frame = &chain->items[i];
        const struct call_site *site = &sites->items[min_size(i - min_size(i, sharing), found)];
        const bool has_line = site->has_line && (i == 0 || (i > sharing && i - sharing <= found));
        host = site->host == NOT_FOUND ? host : site->host;
        frame->anchor = anchor_in(shell, host);
        frame->instruction = has_line ? site->line : frame->instruction;
        frame->instruction += counts_from_zero(shell, frame);
        frame->place.guessed =
            i >= trusted || (has_line && (!site->is_sure || site->host == NOT_FOUND));
        /* The counters of a call that begins or ends may be its caller's. */
        frame->place.guessed |= i < sharing && !shell->thread->wait.in_call;
        frame->place.guessed |= shell->miscounts_lines;
        /* From 5.1 on, every call and wait within an ERR trap has the failed command's line. */
        if (site->is_in_error_trap && (!has_line || site->awaits_child))
            frame->instruction = 0;
    }
}

/* An interactive shell counts a function's lines from its start, unless a file is being sourced. */
static void drop_relative_lines(const struct shell *shell, struct chain *chain, size_t first)
{
    for (size_t i = chain->count;
         i-- > first && !bash_text_is(shell, chain->items[i].address, "source");)
        chain->items[i].instruction = 0;
}

void bash_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                     struct chain *chain)
{
    (void)known;
    const struct shell *shell = CONTAINER_OF(interpreter, struct shell, interpreter);
    const uint32_t top_line = follow_arrays(shell, chain);
    const bool is_script = chain->count && !top_line &&
                           bash_text_is(shell, chain->items[chain->count - 1].address, "main");
    const size_t calls = chain->count - is_script;
    /* A background job forgets that its shell was interactive, but not the prompt. */
    const bool is_interactive =
        bash_int(shell, "interactive_shell") || (!is_script && bash_pointer(shell, "ps1_prompt"));
    AUTO_FREE char *function =
        bash_text(shell, calls ? chain->items->address : 0, HEAP_LONGEST_NAME);
    const struct call_sites sites = bash_read_sites(shell, function);
    if (!is_interactive && !is_script &&
        (top_line || sites.items[sites.count - 1].host != NOT_FOUND))
        chain_add(chain, shell->heap, (struct chain_frame){.instruction = top_line});
    join_sites(shell, chain, &sites, calls);
    if (is_interactive)
        drop_relative_lines(shell, chain, sites.items->awaits_child);
    free(sites.items);
    for (size_t i = 0; i < chain->count && !shell->heap->failed; i++) {
        const struct place names = read_names(shell, &chain->items[i]);
        chain->items[i].instruction = stamp(names, (uint32_t)chain->items[i].instruction);
        place_deinit(&names);
        inspection_beat(shell->inspection);
    }
}
