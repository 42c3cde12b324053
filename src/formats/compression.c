#include "formats/compression.h"

#include <lz4frame.h>
#include <lzma.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

/* zstd has the same limit on its window by default. The other two formats need far less. */
#define XZ_MEMORY ((uint64_t)128 << 20)

/* A step sets both sizes to the number of bytes that it has used. */
struct transfer {
    const uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size;
    bool frame_ended;
};

struct format {
    const char *name;
    struct span magic;
    bool (*begin)(struct decompressor *self);
    /* Returns NULL, or what is wrong with the input. */
    const char *(*step)(struct decompressor *self, struct transfer *transfer);
};

struct decompressor {
    const struct format *format;
    bool within_frame;
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;
    lzma_stream xz;
    z_stream gzip;
};

static bool zstd_begin(struct decompressor *self)
{
    self->zstd = ZSTD_createDCtx();
    return self->zstd != NULL;
}

static const char *zstd_step(struct decompressor *self, struct transfer *transfer)
{
    ZSTD_inBuffer in = {transfer->in, transfer->in_size, 0};
    ZSTD_outBuffer out = {transfer->out, transfer->out_size, 0};
    const size_t result = ZSTD_decompressStream(self->zstd, &out, &in);
    *transfer = (struct transfer){.in_size = in.pos, .out_size = out.pos, .frame_ended = !result};
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static bool lz4_begin(struct decompressor *self)
{
    return LZ4F_createDecompressionContext(&self->lz4, LZ4F_VERSION) == 0;
}

static const char *lz4_step(struct decompressor *self, struct transfer *transfer)
{
    const size_t result = LZ4F_decompress(self->lz4, transfer->out, &transfer->out_size,
                                          transfer->in, &transfer->in_size, NULL);
    transfer->frame_ended = result == 0;
    return LZ4F_isError(result) ? LZ4F_getErrorName(result) : NULL;
}

static bool xz_begin(struct decompressor *self)
{
    return lzma_stream_decoder(&self->xz, XZ_MEMORY, 0) == LZMA_OK;
}

static const char *xz_step(struct decompressor *self, struct transfer *transfer)
{
    lzma_stream *stream = &self->xz;
    stream->next_in = transfer->in;
    stream->avail_in = transfer->in_size;
    stream->next_out = transfer->out;
    stream->avail_out = transfer->out_size;
    const lzma_ret result = lzma_code(stream, LZMA_RUN);
    transfer->in_size -= stream->avail_in;
    transfer->out_size -= stream->avail_out;
    transfer->frame_ended = result == LZMA_STREAM_END;
    if (result == LZMA_OK || result == LZMA_BUF_ERROR || (transfer->frame_ended && xz_begin(self)))
        return NULL;
    return result == LZMA_MEMLIMIT_ERROR ? "it needs more than 128 MiB of memory" : "it is damaged";
}

static bool gzip_begin(struct decompressor *self)
{
    enum { WITH_GZIP_HEADER = 16 };
    return inflateInit2(&self->gzip, MAX_WBITS + WITH_GZIP_HEADER) == Z_OK;
}

static const char *gzip_step(struct decompressor *self, struct transfer *transfer)
{
    z_stream *stream = &self->gzip;
    stream->next_in = transfer->in;
    stream->avail_in = (uInt)transfer->in_size;
    stream->next_out = transfer->out;
    stream->avail_out = (uInt)transfer->out_size;
    int result = inflate(stream, Z_NO_FLUSH);
    transfer->in_size -= stream->avail_in;
    transfer->out_size -= stream->avail_out;
    transfer->frame_ended = result == Z_STREAM_END;
    if (transfer->frame_ended)
        result = inflateReset(stream);
    if (result == Z_OK || result == Z_BUF_ERROR)
        return NULL;
    return stream->msg ? stream->msg : "it is damaged";
}

static const char *plain_step(struct decompressor *self, struct transfer *transfer)
{
    (void)self;
    const size_t size = min_size(transfer->in_size, transfer->out_size);
    if (size)
        memcpy(transfer->out, transfer->in, size);
    *transfer = (struct transfer){.in_size = size, .out_size = size, .frame_ended = true};
    return NULL;
}

#define MAGIC(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

static const struct format *format_of(struct span start)
{
    static const struct format plain = {.name = "plain", .step = plain_step};
    static const struct format formats[] = {
        {"zstd", MAGIC("\x28\xb5\x2f\xfd"), zstd_begin, zstd_step},
        /* pzstd opens with a frame that decoders skip. */
        {"zstd", MAGIC("\x50\x2a\x4d\x18"), zstd_begin, zstd_step},
        {"lz4", MAGIC("\x04\x22\x4d\x18"), lz4_begin, lz4_step},
        {"xz", MAGIC("\xfd\x37zXZ\0"), xz_begin, xz_step},
        {"gzip", MAGIC("\x1f\x8b\x08"), gzip_begin, gzip_step},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (start.size >= formats[i].magic.size &&
            memcmp(start.data, formats[i].magic.data, formats[i].magic.size) == 0)
            return &formats[i];
    return &plain;
}

bool compression_recognise(struct span start)
{
    return format_of(start)->begin != NULL;
}

struct decompressor *decompressor_create(struct span start, struct error *error)
{
    struct decompressor *self = ALLOCATE(struct decompressor, 1);
    self->format = format_of(start);
    if (!self->format->begin || self->format->begin(self))
        return self;
    error_set(error, "there is not enough memory to read its %s data", self->format->name);
    free(self);
    return NULL;
}

/* Ending a decoder that was never begun would load its library. */
void decompressor_destroy(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    if (decompressor->zstd)
        ZSTD_freeDCtx(decompressor->zstd);
    if (decompressor->lz4)
        LZ4F_freeDecompressionContext(decompressor->lz4);
    if (decompressor->xz.internal)
        lzma_end(&decompressor->xz);
    if (decompressor->gzip.state)
        inflateEnd(&decompressor->gzip);
    free(decompressor);
}

bool decompressor_run(struct decompressor *decompressor, struct span *input, struct buffer *out,
                      size_t room, struct error *error)
{
    /* Tapes and xz pad with zeros between frames and after the last. */
    while (decompressor->format->begin && !decompressor->within_frame && input->size &&
           !input->data[0])
        *input = span_from(*input, 1);
    struct transfer transfer = {input->data, input->size, buffer_reserve(out, room), room, false};
    const char *problem = decompressor->format->step(decompressor, &transfer);
    *input = span_from(*input, transfer.in_size);
    out->size += transfer.out_size;
    if (transfer.in_size || transfer.out_size)
        decompressor->within_frame = !transfer.frame_ended;
    return !problem ||
           error_set(error, "its %s data cannot be read: %s", decompressor->format->name, problem);
}

bool decompressor_finish(const struct decompressor *decompressor, struct error *error)
{
    return !decompressor->within_frame ||
           error_set(error, "its %s data is truncated", decompressor->format->name);
}
