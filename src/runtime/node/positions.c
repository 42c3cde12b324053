#include "runtime/node/positions.h"

#include "object/dynamic.h"

/* From Node 24 on, the sizes of the bytecodes are not exported. Each has one digit in each text:
 * its plain size, and how many of its operands a prefix makes wider. */
static const struct bytecode_sizes {
    uint32_t version;
    const char *plain, *scaled;
} known_sizes[] = {
    {1306,
     "11111234556212111112444222232221112333424224442444344353344454533333333333333333"
     "33333332222112222455456534555644553333333331222115412414342333311142222222222422"
     "222222222244235211112112454412211111111111111111",
     "00000123423101000001333111121110000222313113331333133242233333322222222222222222"
     "22222221111001111344345423442322442222222220111002201202221222200031111111111311"
     "111111111133124100001001343301100000000000000000"},
    {1401,
     "11111234556212111112444222232221112333424224442444344353344454523333333333334333"
     "33333333322221122224554565345556445533333333312221154124143423333311142222222222"
     "4222222222222442352411112112454412211111111111111111",
     "00000123423101000001333111121110000222313113331333133242233333312222222222222222"
     "22222222211110011113443454234423224422222222201110022012022212222200031111111111"
     "3111111111111331241300001001343301100000000000000000"},
    {1406,
     "11111234556212111112444222232221112333424224442444344353344454533333333333334333"
     "33333333322221122224554565345556445534444443312221154124143423333311142222222222"
     "4222222222222442352511112112454412211111111111111111",
     "00000123423101000001333111121110000222313113331333133242233333322222222222222222"
     "22222222211110011113443454234423224421111112201110022012022212222200031111111111"
     "3111111111111331241400001001343301000000000000000000"},
};

static int64_t take_zigzag(struct reader *in)
{
    const uint64_t bits = reader_varint(in);
    return (int64_t)(bits >> 1 ^ (0 - (bits & 1)));
}

/* A table has steps of the code's offset, with flags mixed in, and steps of the position. */
uint64_t position_look_up(const struct v8 *v8, uint64_t table, int64_t offset, bool *is_last)
{
    AUTO_BUFFER struct buffer bytes = {0};
    v8_read_array(v8, table, &bytes);
    struct reader in = {.rest = buffer_span(&bytes)};
    uint64_t position = 0;
    *is_last = false;
    for (int64_t at = -1; in.rest.size;) {
        const uint64_t bits = reader_varint(&in);
        at += (uint32_t)(bits >> (v8->version < 1400 ? 1 : 2));
        if (at > offset)
            return position;
        position += (uint64_t)take_zigzag(&in);
        if (in.failed)
            return 0;
    }
    *is_last = true;
    return position;
}

int32_t position_in_bytecode(const struct v8 *v8, uint64_t bytecode, int64_t offset)
{
    const uint64_t table = v8_field(v8, bytecode, v8->version < 1200 ? 32 : 24);
    bool is_last;
    return offset >= -1 && offset < v8_length(v8, bytecode)
               ? position_index(position_look_up(v8, table, offset, &is_last))
               : NO_POSITION;
}

static uint64_t digit(char character)
{
    return (uint64_t)character - '0';
}

/* Fills in three rows of sizes: without a prefix, and after each of the two prefixes. */
static void load_sizes(const struct v8 *v8, struct buffer *rows)
{
    struct elf_symbol symbol;
    struct object *object = v8->inspection->object;
    if (dynamic_find_export(object, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                            &symbol)) {
        const struct span bytes =
            span_part(object_bytes(object, symbol.value), 0, min_u64(symbol.size, 3 * 256));
        buffer_add(rows, bytes.data, bytes.size);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(known_sizes); i++) {
        const struct bytecode_sizes *sizes = &known_sizes[i];
        for (uint64_t width = 1; sizes->version == v8->version && width <= 4; width *= 2)
            for (size_t op = 0; sizes->plain[op]; op++)
                buffer_add_integer(
                    rows, digit(sizes->plain[op]) + digit(sizes->scaled[op]) * (width - 1), 1);
    }
}

/* Returns 0 for an unknown bytecode. The first four are prefixes, two of them a debugger's. */
static size_t bytecode_size(struct span rows, struct span bytecodes)
{
    const size_t count = rows.size / 3, first = (size_t)span_integer(bytecodes, 0, 1);
    const bool is_prefix = first < 4;
    const size_t opcode = is_prefix ? (size_t)span_integer(bytecodes, 1, 1) : first;
    const size_t row = is_prefix ? 1 + first % 2 : 0;
    return opcode < count ? is_prefix + (size_t)rows.data[row * count + opcode] : 0;
}

/* The table has the length of the prologue, and then that of each bytecode's machine code. Both
 * lists must end together, which proves the sizes. */
int32_t position_in_baseline(const struct v8 *v8, const struct code *code, uint64_t address)
{
    const uint64_t bytecode = code_origin(v8, code);
    AUTO_BUFFER struct buffer rows = {0}, lengths = {0}, bytecodes = {0};
    load_sizes(v8, &rows);
    if (!v8_read_array(v8, code_table(v8, code), &lengths) ||
        !v8_read(v8, bytecode - 1 + v8->of[BYTECODE_DATA], v8_length(v8, bytecode), &bytecodes))
        return NO_POSITION;
    struct reader in = {.rest = buffer_span(&lengths)};
    int64_t offset = -1;
    size_t at = 0, size = 1;
    for (uint64_t end = code->start + reader_varint(&in); in.rest.size && !in.failed && size;
         at += size) {
        offset = end <= address ? (int64_t)at : offset;
        end += reader_varint(&in);
        size = bytecode_size(buffer_span(&rows), span_from(buffer_span(&bytecodes), at));
    }
    return at == bytecodes.size && size ? position_in_bytecode(v8, bytecode, offset) : NO_POSITION;
}
