/* Ties frames to the native stack. A tag is a record on the C stack that an exception can jump to,
 * and each call of the evaluator makes one. */
#include "runtime/ruby/reader.h"

enum { CONTEXT_TAG = 24, TAG_RESULT = 8 };

/* A build uses either the compiler's short jump buffer or the C library's. */
static const struct tag_form {
    uint8_t resume_pc, previous;
} short_form = {24, 56}, long_form = {72, 216};

struct tag {
    struct chain_anchor anchor;
    uint64_t resume_pc; /* 0 if it is plainly not the evaluator's */
};

struct tags {
    struct tag *items; /* innermost first */
    size_t count;
};

/* Only a short buffer has a pc of the interpreter and an sp just below the tag in these places. */
static const struct tag_form *form_of(struct ruby *ruby, uint64_t tag)
{
    enum { SHORT_FORM_SP = 32, LARGEST_FRAME = 1 << 20 };
    return ruby_has_code_at(ruby, heap_word(ruby->heap, tag + short_form.resume_pc)) &&
                   tag - heap_word(ruby->heap, tag + SHORT_FORM_SP) < LARGEST_FRAME
               ? &short_form
               : &long_form;
}

static struct tags read_tags(struct ruby *ruby, uint64_t context)
{
    struct heap *heap = ruby->heap;
    struct tags tags = {0};
    for (uint64_t at = heap_word(heap, context + CONTEXT_TAG), previous;
         at && heap_spend(heap, sizeof(struct tag)); at = previous) {
        const struct tag_form *form = form_of(ruby, at);
        previous = heap_word(heap, at + form->previous);
        const bool is_nil = heap_word(heap, at + TAG_RESULT) == ruby->layout.of[RB_NIL];
        *PUSH(tags.items, tags.count) = (struct tag){
            {at + form->previous, previous}, is_nil ? heap_word(heap, at + form->resume_pc) : 0};
        heap_require(heap, !previous || previous > at);
    }
    return tags;
}

static size_t count_misfits(const struct tags *tags, uint64_t resume_pc, size_t wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < tags->count; i++)
        count += tags->items[i].resume_pc == resume_pc;
    return count > wanted ? count - wanted : wanted - count;
}

/* The evaluator has no name in a stripped file. It alone sets its tag's result to nil, but other
 * tags may have that value by chance. So its tags are those whose number fits the frames best. The
 * outermost tag is tried last, as it is the evaluator's only if an embedder has made none. */
static uint64_t find_evaluator(const struct tags *tags, size_t calls)
{
    enum { MOST_TRIED = 8 };
    uint64_t best = 0;
    size_t least = SIZE_MAX, tried = 0;
    for (size_t i = 1; i <= tags->count && tried < MOST_TRIED && least; i++) {
        const uint64_t pc = tags->items[tags->count - 1 - i % tags->count].resume_pc;
        const size_t misfits = pc ? count_misfits(tags, pc, calls) : SIZE_MAX;
        tried += pc != 0;
        best = misfits < least ? pc : best;
        least = min_size(least, misfits);
    }
    return best;
}

/* A running thread may have a frame whose evaluator has not begun, or the reverse. So they are
 * paired from the outside. C methods further out than any evaluator go with the outermost tag. */
static void pair_frames(const struct tags *tags, struct chain *chain)
{
    size_t calls = 0;
    for (size_t i = 0; i < chain->count; i++)
        calls += chain->items[i].ends_evaluator;
    const uint64_t evaluator = find_evaluator(tags, calls);
    const struct chain_anchor none = {0};
    struct chain_anchor anchor = tags->count ? tags->items[tags->count - 1].anchor : none;
    for (size_t i = chain->count, left = evaluator ? tags->count : 0; i-- > 0;) {
        if (chain->items[i].ends_evaluator) {
            while (left && tags->items[left - 1].resume_pc != evaluator)
                left--;
            anchor = left ? tags->items[--left].anchor : none;
        }
        chain->items[i].anchor = anchor;
    }
}

void ruby_anchor_frames(struct ruby *ruby, uint64_t context, struct chain *chain)
{
    const struct tags tags = read_tags(ruby, context);
    pair_frames(&tags, chain);
    free(tags.items);
}
