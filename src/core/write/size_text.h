/* Sizes for messages. */
#ifndef USTACK_CORE_WRITE_SIZE_TEXT_H
#define USTACK_CORE_WRITE_SIZE_TEXT_H

#include <stdint.h>

struct size_text {
    char text[24];
};

/* Formats a size as in "1.5 GiB". */
struct size_text size_in_words(uint64_t bytes);

#endif
