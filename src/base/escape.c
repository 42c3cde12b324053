#include "base/escape.h"

#include <string.h>

/* The length of the well-formed UTF-8 sequence at `text`, or 0. */
static size_t decode_utf8(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    const bool is_direction_mark = code == 0x61c || code == 0x200e || code == 0x200f;
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || is_direction_mark ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfffe || code == 0xffff;
}

static size_t plain_length(const char *text)
{
    size_t length = 0;
    for (uint8_t c; (c = (uint8_t)text[length]) >= 0x20 && c < 0x7f && c != '"' && c != '\\';)
        length++;
    return length;
}

enum style { STYLE_BARE, STYLE_QUOTED, STYLE_JSON };

static void escape(struct buffer *out, const char *text, enum style style)
{
    for (;;) {
        const size_t plain = plain_length(text);
        buffer_add_chars(out, text, plain);
        text += plain;
        if (!*text)
            return;
        uint32_t code;
        size_t length = decode_utf8(text, &code);
        if (length && !is_control(code)) {
            if (style != STYLE_BARE && length == 1)
                buffer_add_text(out, "\\");
            buffer_add_chars(out, text, length);
        } else if (style == STYLE_JSON) {
            buffer_format(out, "\\u%04x", length ? code : 0xfffdU);
        } else {
            buffer_format(out, "\\x%02x", (uint8_t)*text);
            length = 1;
        }
        text += length ? length : 1;
    }
}

void escape_for_terminal(struct buffer *out, const char *text)
{
    escape(out, text, STYLE_BARE);
}

static void escape_in_quotes(struct buffer *out, const char *text, enum style style)
{
    buffer_add_text(out, "\"");
    escape(out, text, style);
    buffer_add_text(out, "\"");
}

void escape_quoted(struct buffer *out, const char *text)
{
    escape_in_quotes(out, text ? text : "", STYLE_QUOTED);
}

void escape_for_json(struct buffer *out, const char *text)
{
    if (text)
        escape_in_quotes(out, text, STYLE_JSON);
    else
        buffer_add_text(out, "null");
}

void escape_for_xml(struct buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("<>&\"'", text[i]))
            buffer_format(out, "&#%d;", text[i]);
        else
            buffer_add_chars(out, &text[i], 1);
    }
}
