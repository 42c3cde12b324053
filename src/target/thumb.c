#include "target/thumb.h"

/* Nearly every ARM instruction has the condition "always" in its top bits, or is one of NEON's. */
static bool is_usual_in_arm_code(uint8_t top_byte)
{
    return top_byte >> 4 == 0xe || (top_byte >= 0xf2 && top_byte <= 0xf4);
}

bool code_looks_like_thumb(struct memory_reader *reader, uint64_t pc)
{
    enum { WORDS = 16 };
    uint8_t code[4 * WORDS];
    const size_t size =
        pc % 4 ? 0
               : reader->read(reader, pc - min_u64(pc % SMALLEST_PAGE, sizeof code / 2), code,
                              sizeof code);
    size_t usual = 0, words = 0;
    for (size_t at = 0; at + 4 <= size; at += 4) {
        words += load_integer(code + at, 4) != 0;
        usual += is_usual_in_arm_code(code[at + 3]);
    }
    return usual * 2 <= words;
}
