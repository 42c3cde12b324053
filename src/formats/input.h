/* The bytes of a file or a stream that is to be decoded, decompressed if need be. A plain file is
 * mapped. Other input is held in memory, or past 8 MiB in a temporary file that has no name. */
#ifndef USTACK_FORMATS_INPUT_H
#define USTACK_FORMATS_INPUT_H

#include "base/bytes.h"
#include "base/clock.h"
#include "base/error.h"

/* What a compressed or piped core may come to. Other input is held to LIMIT_STREAM. */
#define LIMIT_UNPACKED_CORE (UINT64_C(256) << 30)

struct input {
    struct span bytes;
    struct buffer held; /* the bytes, unless they are mapped */
    bool is_plain_file;
};

/* The caller keeps `fd`, and gives `input` to input_deinit() even after a failure.
 * On failure `bytes` is empty, unless the input was only damaged or cut short. It then holds what
 * came before the damage. */
bool input_read(struct input *input, int fd, struct deadline deadline, struct error *error);
void input_deinit(struct input *input);

#endif
