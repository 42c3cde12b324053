/* Streaming decompression of zstd, xz, gzip and lz4, behind one interface. */
#ifndef USTACK_FORMATS_COMPRESSION_H
#define USTACK_FORMATS_COMPRESSION_H

#include "base/bytes.h"
#include "base/error.h"

/* This many bytes tell one format from another. */
enum { COMPRESSION_MAGIC_SIZE = 6 };

struct decompressor;

/* Picks the format by the first bytes of the input. Input in no known format is passed through.
 * Returns NULL if there is no memory for the format's decoder. */
struct decompressor *decompressor_create(struct span start, struct error *error);
void decompressor_destroy(struct decompressor *decompressor);
/* Takes bytes off `input`, and appends at most `room` bytes to `out`. Fails for damaged input. */
bool decompressor_run(struct decompressor *decompressor, struct span *input, struct buffer *out,
                      size_t room, struct error *error);
/* Fails if the input so far ends in the middle of a frame. */
bool decompressor_finish(const struct decompressor *decompressor, struct error *error);
bool compression_recognise(struct span start);

#endif
