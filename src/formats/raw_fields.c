#include "formats/raw_fields.h"

#include <ctype.h>

#include "formats/raw_lines.h"

void raw_reject(struct raw_record *record, const char *what, const char *value)
{
    if (!record->failed)
        error_set(&record->problem, "%s '%.60s'", what, value);
    record->failed = true;
}

void raw_record_split(struct raw_record *record, char *text)
{
    record->keyword = strsep(&text, " ");
    record->count = 0;
    record->failed = false;
    for (char *word; !record->failed && (word = strsep(&text, " "));) {
        const char *key = strchr(word, '=') ? strsep(&word, "=") : NULL;
        if (!raw_unescape(word))
            raw_reject(record, "a bad %-escape in", key ? key : word);
        if (strlen(word) > LIMIT_TEXT || record->count > 2 * LIMIT_FRAMES + LIMIT_SAMPLES)
            raw_reject(record, "more than the limits allow in", record->keyword);
        *PUSH(record->fields, record->count) = (struct raw_field){key, word};
    }
}

void raw_record_deinit(struct raw_record *record)
{
    free(record->fields);
}

/* Reads up to the first character that is not a digit. False if there is no number, or too big. */
static bool take_number(const char **text, unsigned base, uint64_t *value)
{
    if (base == 16 && strncasecmp(*text, "0x", 2) == 0)
        *text += 2;
    const char *start = *text;
    *value = 0;
    for (unsigned digit; (digit = (unsigned)hex_digit_value(**text)) < base; ++*text)
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    return *text > start;
}

uint64_t raw_parse_number(struct raw_record *record, const char *text, unsigned base, uint64_t most)
{
    const char *rest = text;
    uint64_t value;
    if (!take_number(&rest, base, &value) || *rest)
        raw_reject(record, base == 16 ? "a bad hex number" : "a bad number", text);
    else if (value > most)
        raw_reject(record, "a number past its limit,", text);
    return record->failed ? 0 : value;
}

uint64_t raw_subject(struct raw_record *record, unsigned base, uint64_t most)
{
    if (record->count && !record->fields[0].key)
        return raw_parse_number(record, record->fields[0].value, base, most);
    raw_reject(record, "no number after", record->keyword);
    return 0;
}

void raw_expect_no_list(struct raw_record *record)
{
    for (size_t i = 1; i < record->count; i++)
        if (!record->fields[i].key)
            raw_reject(record, "a stray word (write a space as %20),", record->fields[i].value);
}

const char *raw_text(struct raw_record *record, const char *key)
{
    const char *value = NULL;
    for (size_t i = 0; i < record->count; i++) {
        if (!text_equal(record->fields[i].key, key))
            continue;
        /* A key appears twice when the next record lost its first line and ran into this one. */
        if (value)
            raw_reject(record, "a second value for", key);
        value = record->fields[i].value;
    }
    return value;
}

uint64_t raw_number(struct raw_record *record, const char *key, uint64_t most)
{
    const char *text = raw_text(record, key);
    return text ? raw_parse_number(record, text, 10, most) : 0;
}

uint64_t raw_hex(struct raw_record *record, const char *key, uint64_t most)
{
    const char *text = raw_text(record, key);
    return text ? raw_parse_number(record, text, 16, most) : 0;
}

int32_t raw_id(struct raw_record *record, const char *key)
{
    return (int32_t)raw_number(record, key, UINT32_MAX);
}

uint64_t raw_count(struct raw_record *record, const char *key, uint64_t most)
{
    return raw_text(record, key) ? raw_number(record, key, most) : RAW_NO_COUNT;
}

void raw_name(struct raw_record *record, char name[NAME_SIZE])
{
    const char *text = raw_text(record, "name");
    name_set(name, text, text ? strlen(text) : 0);
}

void raw_build_id(struct raw_record *record, struct build_id *id)
{
    const char *text = raw_text(record, "id");
    for (const char *digits = text; digits && *digits; digits += 2) {
        const int high = hex_digit_value(digits[0]), low = hex_digit_value(digits[1]);
        if (high < 0 || low < 0 || id->size == LIMIT_BUILD_ID) {
            raw_reject(record, "a bad build-id", text);
            return;
        }
        id->bytes[id->size++] = (uint8_t)(high << 4 | low);
    }
}

struct frame raw_parse_frame(struct raw_record *record, const char *word, bool innermost)
{
    static const char letters[] = RAW_METHOD_LETTERS;
    struct frame frame = {.method = METHOD_RECORDED};
    const char *rest = word;
    if (!take_number(&rest, 16, &frame.pc) || (*rest && *rest != ':')) {
        raw_reject(record, "a bad frame", word);
        return frame;
    }
    frame.exact = innermost && !*rest;
    for (rest += *rest == ':'; *rest; rest++) {
        const char *letter = strchr(letters, tolower((uint8_t)*rest));
        if (letter)
            frame.method = (uint8_t)(letter - letters);
        else if (*rest == RAW_EXACT)
            frame.exact = true;
        else if (*rest == RAW_SIGNAL)
            frame.is_signal = true;
        else if (*rest == RAW_GUESSED)
            frame.guessed = true;
        else if (!isalpha((uint8_t)*rest) || isxdigit((uint8_t)*rest))
            raw_reject(record, "a bad frame", word);
    }
    return frame;
}

struct sighting raw_parse_sighting(struct raw_record *record, const char *value)
{
    uint64_t numbers[4] = {0};
    const char *rest = value;
    for (size_t i = 0; i < COUNT_OF(numbers) && !record->failed; i++) {
        const bool last = i + 1 == COUNT_OF(numbers);
        if (!take_number(&rest, 10, &numbers[i]) || *rest++ != (last ? '\0' : ',') ||
            (!last && numbers[i] > UINT32_MAX))
            raw_reject(record, "a bad run of samples", value);
    }
    return (struct sighting){(uint32_t)numbers[0], (uint32_t)numbers[1], (uint32_t)numbers[2],
                             numbers[3]};
}
