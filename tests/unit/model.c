/* Saved memory, thread filters, ELF notes, and the frames that a backtrace keeps. */
#include "analysis/backtrace.h"
#include "elf/header.h"
#include "expect.h"
#include "output/text.h"

static void memory_matches_a_plain_array(void)
{
    enum { BASE = 1000, SIZE = 600, LONGEST = 40 };
    struct memory memory = {0};
    uint8_t plain[SIZE + LONGEST] = {0}, bytes[LONGEST];
    size_t saved = 0;
    for (uint8_t round = 1; round < 60; round++) {
        const size_t start = (size_t)(next_random() % SIZE);
        const size_t size = (size_t)(next_random() % LONGEST);
        memset(bytes, round, sizeof bytes);
        memory_add(&memory, BASE + start, (struct span){bytes, size});
        for (size_t i = start; i < start + size; i++) {
            saved += !plain[i];
            plain[i] = plain[i] ? plain[i] : round;
        }
        EXPECT(memory_size(&memory) == saved);
        for (size_t i = 0; i < SIZE; i++) {
            const struct span found = memory_at(&memory, BASE + i);
            EXPECT(found.size == strlen((const char *)plain + i));
            EXPECT(found.size == 0 || found.data[0] == plain[i]);
        }
    }
    uint64_t word;
    memory_add(&memory, UINT64_MAX - 3, (struct span){bytes, 8});
    EXPECT(!memory_read_word(&memory, UINT64_MAX - 3, 8, &word));
    memory_deinit(&memory);
}

static bool accepts(const char *pattern, const char *states)
{
    const struct thread thread = {.tid = 42, .name = "7up", .state = 'S'};
    return thread_filter_accepts(&(struct thread_filter){&pattern, pattern != NULL, states},
                                 &thread);
}

static void filters_take_ids_globs_and_states(void)
{
    EXPECT(accepts(NULL, NULL) && accepts("42", NULL) && accepts("7*", "RS"));
    EXPECT(!accepts("4", NULL) && !accepts("7", NULL) && !accepts("42", "RD"));
    EXPECT(!accepts("4294967338", NULL));
}

static void notes_are_bounded(void)
{
    const struct span notes = TEXT_SPAN("\3\0\0\0\1\0\0\0\3\0\0\0Go\0\0x\0\0\0"
                                        "\4\0\0\0\2\0\0\0\3\0\0\0GNU\0\xab\xcd");
    struct build_id id = {0};
    for (size_t size = 0; size < notes.size; size++)
        EXPECT(!elf_notes_build_id((struct span){notes.data, size}, 4, &id));
    EXPECT(elf_notes_build_id(notes, 4, &id) && id.size == 2 && id.bytes[0] == 0xab);
    EXPECT(!elf_notes_build_id(TEXT_SPAN("\xff\xff\xff\xff\xff\xff\xff\xff\3\0\0\0GNU\0"), 4, &id));
    static const uint8_t too_long[LIMIT_BUILD_ID + 1];
    EXPECT(!build_id_set(&id, (struct span){too_long, sizeof too_long}));
}

static void long_stacks_lose_their_middle(void)
{
    struct frame frames[9];
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frames[i] = (struct frame){.pc = 100 + i, .guessed = i > 5};
    struct thread thread = {
        .stack = {.frames = frames, .count = COUNT_OF(frames), .end = END_OUTERMOST}};
    struct backtrace backtrace = {0};
    for (size_t most = 1; most < 12; most++) {
        backtrace_fill(&backtrace, &(struct snapshot){0}, &(struct process){0}, &thread, most);
        EXPECT(backtrace.count == min_size(most, 9) && backtrace.count + backtrace.omitted == 9);
        EXPECT(backtrace.frames[0].number == 0);
        EXPECT(most == 1 || backtrace.frames[backtrace.count - 1].number == 8);
        for (size_t i = 0; i < backtrace.count; i++)
            EXPECT(backtrace.frames[i].frame->pc == 100 + backtrace.frames[i].number);
    }
    backtrace_deinit(&backtrace);
    stack_drop_guesses(&thread.stack);
    EXPECT(thread.stack.count == 6 && thread.stack.end == END_GUESS_NEEDED);
}

int main(void)
{
    memory_matches_a_plain_array();
    filters_take_ids_globs_and_states();
    notes_are_bounded();
    long_stacks_lose_their_middle();
    for (enum stack_end end = 0; end < END_COUNT; end++)
        EXPECT(stack_end_name(end) && (end == END_OUTERMOST) == !text_end_explanation(end));
    return expect_failures != 0;
}
