#include "formats/raw_lines.h"

#include "model/limits.h"

#define MARKER "=us="
#define CONTINUED "+ "
/* Marks a word that is split across lines. No whole word ends with this mark, so the loss of either
 * half is noticed. */
#define SPLIT_WORD "%"

enum { LINE_WIDTH = 78, ESCAPE_KEY = 0x1b };

void raw_escape(struct buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const uint8_t byte = (uint8_t)text[i];
        if (byte > ' ' && byte < 0x7f && !strchr("%=\"'`\\<>&#", byte)) {
            buffer_add(out, &byte, 1);
        } else {
            buffer_add_text(out, "%");
            buffer_add_hex(out, byte, 2);
        }
    }
}

bool raw_unescape(char *word)
{
    char *out = word;
    for (; *word; word++, out++) {
        *out = *word;
        if (*word != '%')
            continue;
        const int high = hex_digit_value(word[1]), low = high < 0 ? -1 : hex_digit_value(word[2]);
        if (low < 0 || high + low == 0)
            return false;
        *out = (char)(high << 4 | low);
        word += 2;
    }
    *out = '\0';
    return true;
}

void raw_fold(struct buffer *out, const char *record)
{
    for (const char *lead = ""; *record; lead = CONTINUED) {
        const size_t room = LINE_WIDTH - strlen(MARKER " ") - strlen(lead);
        size_t length = strnlen(record, room + 1);
        if (length > room) {
            const char *space = memrchr(record, ' ', length);
            length = space ? (size_t)(space - record) : room - strlen(SPLIT_WORD);
        }
        buffer_add_text(out, MARKER " ");
        buffer_add_text(out, lead);
        buffer_add_chars(out, record, length);
        record += length;
        buffer_add_text(out, *record && *record != ' ' ? SPLIT_WORD "\n" : "\n");
        record += *record == ' ';
    }
}

bool raw_has_marker(struct span bytes)
{
    static const char wide[] = "=\0u\0s\0=";
    return bytes.size && (memmem(bytes.data, bytes.size, MARKER, strlen(MARKER)) ||
                          memmem(bytes.data, bytes.size, wide, sizeof wide - 1));
}

/* Appends a byte, turning each run of blanks into one space. No-break spaces count as blanks, since
 * pasting can produce them. */
static void add_tidily(struct buffer *line, uint8_t byte)
{
    enum { NO_BREAK_LEAD = 0xc2, NO_BREAK = 0xa0 };
    const uint8_t before = line->size ? line->data[line->size - 1] : 0;
    if (byte == NO_BREAK && before == NO_BREAK_LEAD)
        line->size--;
    if (byte == '\t' || (byte == NO_BREAK && (before < 0x80 || before == NO_BREAK_LEAD)))
        byte = ' ';
    if (byte != ' ' || (line->size && line->data[line->size - 1] != ' '))
        buffer_add(line, &byte, 1);
}

/* Reads a line, and returns whether it had a line ending. A report is ASCII, so UTF-16 of either
 * byte order is read by dropping zero bytes; a byte order mark is skipped like any other prefix. */
static bool read_line(struct raw_scanner *scanner)
{
    struct span *rest = &scanner->rest;
    size_t used = 0;
    uint8_t byte = 0;
    scanner->line.size = 0;
    while (used < rest->size && (byte = rest->data[used++]) != '\n' && byte != '\r')
        if (byte && scanner->line.size < LIMIT_RECORD)
            add_tidily(&scanner->line, byte);
    size_t next = used;
    while (byte == '\r' && next < rest->size && !rest->data[next])
        next++;
    if (byte == '\r' && next < rest->size && rest->data[next] == '\n')
        used = next + 1;
    *rest = span_from(*rest, used);
    scanner->lines_read++;
    return byte == '\n' || byte == '\r';
}

/* What follows the marker on the next line that has one. */
static char *next_marked_line(struct raw_scanner *scanner)
{
    while (scanner->rest.size) {
        const bool has_end = read_line(scanner);
        char *text = strstr(buffer_text(&scanner->line), MARKER " ");
        if (!text)
            continue;
        text += strlen(MARKER " ");
        /* A coloured log ends its lines with a terminal command. */
        char *end = strchrnul(text, ESCAPE_KEY);
        end -= end > text && end[-1] == ' ';
        *end = '\0';
        /* An unfinished last line may stop in the middle of an address. */
        if (*text && (has_end || text_starts_with(text, "end")))
            return text;
    }
    return NULL;
}

char *raw_next_record(struct raw_scanner *scanner)
{
    const char *first = scanner->ahead ? scanner->ahead : next_marked_line(scanner);
    if (!first)
        return NULL;
    scanner->record_line = scanner->lines_read;
    struct buffer *record = &scanner->record;
    record->size = 0;
    buffer_add_text(record, first);
    while ((scanner->ahead = next_marked_line(scanner)) &&
           text_starts_with(scanner->ahead, CONTINUED) && record->size < LIMIT_RECORD) {
        if (record->data[record->size - 1] == SPLIT_WORD[0])
            record->size--;
        else
            buffer_add_text(record, " ");
        buffer_add_text(record, scanner->ahead + strlen(CONTINUED));
    }
    return buffer_text(record);
}

void raw_scanner_deinit(struct raw_scanner *scanner)
{
    buffer_deinit(&scanner->line);
    buffer_deinit(&scanner->record);
}
