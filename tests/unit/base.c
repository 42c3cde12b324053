/* Bytes, tables, escaping, deadlines and bounded reads. */
#include <errno.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/io.h"
#include "base/table.h"
#include "expect.h"

static void spans_stay_in_bounds(void)
{
    const struct span span = TEXT_SPAN("ab\0cd");
    EXPECT(span_part(span, 3, 2).size == 2);
    EXPECT(span_part(span, 3, 3).size == 0);
    EXPECT(span_part(span, UINT64_MAX, 2).size == 0);
    EXPECT(span_part(span, 2, UINT64_MAX).size == 0);
    EXPECT(span_from(span, 6).size == 0);
    EXPECT(text_equal(span_text(span, 1), "b"));
    EXPECT(span_text(span, 3) == NULL);
    EXPECT(span_integer(span, 0, 2) == 0x6261);
    EXPECT(span_integer(span, 4, 2) == 0);
    EXPECT(sign_extend(0xfffffffc, 32) == -4 && sign_extend(0x7f, 8) == 127);
}

static void varints_round_trip(void)
{
    for (unsigned i = 0; i < 1000; i++) {
        const uint64_t value = (i < 64 ? UINT64_MAX : next_random()) >> i % 64;
        AUTO_BUFFER struct buffer buffer = {0};
        buffer_add_varint(&buffer, value);
        struct reader whole = {.rest = buffer_span(&buffer)};
        EXPECT(reader_varint(&whole) == value && !whole.failed && whole.rest.size == 0);
        struct reader cut = {.rest = {buffer.data, buffer.size - 1}};
        reader_varint(&cut);
        EXPECT(cut.failed);
    }
    struct reader endless = {.rest = TEXT_SPAN("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01")};
    reader_varint(&endless);
    EXPECT(endless.failed);
}

static void numbers_are_formatted(void)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_add_hex(&out, 0xab, 4);
    buffer_add_hex(&out, 0, 1);
    buffer_add_hex(&out, UINT64_MAX, 2);
    buffer_format(&out, "%c", ' ');
    buffer_add_decimal(&out, 0);
    buffer_add_decimal(&out, UINT64_MAX);
    EXPECT(text_equal(buffer_text(&out), "00ab0ffffffffffffffff 018446744073709551615"));
    out.size = 0;
    buffer_format(&out, "%5000d", 7);
    EXPECT(out.size == 5000 && out.data[4999] == '7');
}

static void tables_keep_repeated_keys(void)
{
    enum { KEYS = 1000, REPEATS = 3 };
    struct table table = {0};
    EXPECT(table_find(&table, 0) == NOT_FOUND);
    for (size_t i = 0; i < (size_t)KEYS * REPEATS; i++)
        table_add(&table, (uint64_t)(i % KEYS) << 32, i);
    for (uint64_t key = 0; key <= KEYS; key++) {
        size_t cursor = 0, found = 0;
        for (size_t index; (index = table_next(&table, key << 32, &cursor)) != NOT_FOUND; found++)
            EXPECT(index % KEYS == key);
        EXPECT(found == (key < KEYS ? REPEATS : 0));
    }
    table_deinit(&table);
    EXPECT(checksum(TEXT_SPAN("123456789")) == 0xcbf43926);
}

static bool escapes(void (*escape)(struct buffer *, const char *), const char *text,
                    const char *wanted)
{
    AUTO_BUFFER struct buffer out = {0};
    escape(&out, text);
    return text_equal(buffer_text(&out), wanted);
}

static void hostile_text_is_escaped(void)
{
    EXPECT(escapes(escape_for_terminal, "a\n\033\177\"\\é", "a\\x0a\\x1b\\x7f\"\\é"));
    EXPECT(escapes(escape_for_terminal, "\xc2\x9b", "\\xc2\\x9b"));
    EXPECT(escapes(escape_for_terminal, "\xe2\x80\xa8", "\\xe2\\x80\\xa8"));
    EXPECT(escapes(escape_for_terminal, "\xc0\x8a", "\\xc0\\x8a"));
    EXPECT(escapes(escape_for_terminal, "\xed\xa0\x80", "\\xed\\xa0\\x80"));
    EXPECT(escapes(escape_for_terminal, "\xf0\x9f", "\\xf0\\x9f"));
    EXPECT(escapes(escape_quoted, "\"\\", "\"\\\"\\\\\""));
    EXPECT(escapes(escape_for_json, "\n\xff😀", "\"\\u000a\\ufffd😀\""));
    EXPECT(escapes(escape_for_json, NULL, "null"));
}

static void waits_end_at_their_deadlines(void)
{
    EXPECT(deadline_passed(deadline_after(0)) && !deadline_passed(NO_DEADLINE));
    EXPECT(!deadline_passed(deadline_after(SECOND * 3600 * 24 * 365 * 100)));
    EXPECT(!deadline_passed(deadline_share(NO_DEADLINE, 50)));

    static const uint8_t plenty[2 << 20];
    int ends[2];
    AUTO_BUFFER struct buffer got = {0};
    if (!EXPECT(pipe(ends) == 0))
        return;
    EXPECT(!read_to_end(ends[0], &got, 100, deadline_after(MILLISECOND)) && errno == ETIMEDOUT);
    EXPECT(!write_all_patiently(ends[1], (struct span){plenty, sizeof plenty}, MILLISECOND,
                                NO_DEADLINE) &&
           errno == ETIMEDOUT);
    EXPECT(!read_to_end(ends[0], &got, 100, NO_DEADLINE) && errno == EFBIG);
}

int main(void)
{
    spans_stay_in_bounds();
    varints_round_trip();
    numbers_are_formatted();
    tables_keep_repeated_keys();
    hostile_text_is_escaped();
    waits_end_at_their_deadlines();
    return expect_failures != 0;
}
