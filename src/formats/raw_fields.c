#include "formats/raw_fields.h"

#include <ctype.h>
#include <inttypes.h>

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
        *PUSH(record->words, record->count) = (struct raw_word){key, word};
    }
}

void raw_record_deinit(struct raw_record *record)
{
    free(record->words);
}

bool raw_take_number(const char **text, unsigned base, uint64_t *value)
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
    if (!raw_take_number(&rest, base, &value) || *rest)
        raw_reject(record, base == 16 ? "a bad hex number" : "a bad number", text);
    else if (value > most)
        raw_reject(record, "a number past its limit,", text);
    return record->failed ? 0 : value;
}

uint64_t raw_subject(struct raw_record *record, unsigned base, uint64_t most)
{
    if (record->count && !record->words[0].key)
        return raw_parse_number(record, record->words[0].value, base, most);
    raw_reject(record, "no number after", record->keyword);
    return 0;
}

void raw_expect_no_list(struct raw_record *record)
{
    for (size_t i = 1; i < record->count; i++)
        if (!record->words[i].key)
            raw_reject(record, "a stray word (write a space as %20),", record->words[i].value);
}

const char *raw_text(struct raw_record *record, const char *key)
{
    const char *value = NULL;
    for (size_t i = 0; i < record->count; i++) {
        if (!text_equal(record->words[i].key, key))
            continue;
        /* A key appears twice when the next record lost its first line and ran into this one. */
        if (value)
            raw_reject(record, "a second value for", key);
        value = record->words[i].value;
    }
    return value;
}

uint64_t raw_number(struct raw_record *record, const char *key, uint64_t most, uint64_t absent)
{
    const char *text = raw_text(record, key);
    return text ? raw_parse_number(record, text, 10, most) : absent;
}

/* Returns NULL for a field that has no text, or whose text is not set. */
static const char *text_of(const struct field *field, const uint8_t *at)
{
    if (field->keyword)
        return field->keyword(field_load(field, at));
    if (field->kind == FIELD_ARCH && *(const struct arch *const *)at)
        return (*(const struct arch *const *)at)->name;
    if ((field->kind == FIELD_NAME || field->kind == FIELD_LETTER) && *at)
        return (const char *)at;
    return field->kind == FIELD_TEXT ? *(char *const *)at : NULL;
}

static void write_item(struct buffer *out, const struct field_table *table, const uint8_t *item)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct field *field = &table->rows[i];
        const char *text = text_of(field, item + field->offset);
        if (field->kind == FIELD_TEXT && !text)
            return;
        buffer_add_text(out, i ? "," : "");
        /* The text must fit in one word, beside the numbers. */
        if (text)
            raw_escape(out, text, strnlen(text, LIMIT_TEXT / 2));
        else
            buffer_add_decimal(out, field_load(field, item + field->offset));
    }
}

static void write_field(struct buffer *out, const struct field *field, const uint8_t *record)
{
    const uint8_t *at = record + field->offset;
    const char *text = text_of(field, at);
    if (text) {
        buffer_format(out, " %s=", field->key);
        raw_escape(out, text, strnlen(text, field->kind == FIELD_LETTER ? 1 : LIMIT_TEXT));
    } else if (field->kind == FIELD_NUMBER && !field->keyword && field_load(field, at)) {
        buffer_format(out, field->hex ? " %s=%" PRIx64 : " %s=%" PRIu64, field->key,
                      field_load(field, at));
    } else if (field->kind == FIELD_BUILD_ID && ((const struct build_id *)at)->size) {
        buffer_format(out, " %s=", field->key);
        build_id_format((const struct build_id *)at, out);
    } else if (field->kind == FIELD_RECORD) {
        raw_write_fields(out, field->table(), at);
    } else if (field->kind == FIELD_LIST) {
        const struct field_list list = field_load_list(field, record);
        for (size_t i = 0; i < list.count; i++) {
            buffer_format(out, " %s=", field->key);
            write_item(out, field->table(), list.items + i * field->table()->record_size);
        }
    }
}

void raw_write_fields(struct buffer *out, const struct field_table *table, const uint8_t *value)
{
    for (size_t i = 0; i < table->count; i++)
        write_field(out, &table->rows[i], value);
}

static void read_build_id(struct raw_record *record, const char *text, struct build_id *id)
{
    for (const char *digits = text; *digits; digits += 2) {
        const int high = hex_digit_value(digits[0]), low = hex_digit_value(digits[1]);
        if (high < 0 || low < 0 || id->size == LIMIT_BUILD_ID) {
            raw_reject(record, "a bad build-id", text);
            return;
        }
        id->bytes[id->size++] = (uint8_t)(high << 4 | low);
    }
}

static uint64_t value_of_keyword(const struct field *field, const char *text)
{
    for (uint64_t value = 0; value <= field->most; value++)
        if (text_equal(text, field->keyword(value)))
            return value;
    return field->unknown;
}

static void read_value(struct raw_record *record, const struct field *field, const char *text,
                       uint8_t *at)
{
    if (field->keyword)
        field_store(field, at, value_of_keyword(field, text));
    else if (field->kind == FIELD_NUMBER)
        field_store(field, at, raw_parse_number(record, text, field->hex ? 16 : 10, field->most));
    else if (field->kind == FIELD_LETTER && isalpha((uint8_t)*text))
        *at = (uint8_t)*text;
    else if (field->kind == FIELD_TEXT)
        *(char **)at = text_copy(text);
    else if (field->kind == FIELD_NAME)
        field_store_name(field, at, (struct span){(const uint8_t *)text, strlen(text)});
    else if (field->kind == FIELD_ARCH)
        *(const struct arch **)at = arch_by_name(text);
    else if (field->kind == FIELD_BUILD_ID)
        read_build_id(record, text, (struct build_id *)at);
}

static void read_item(struct raw_record *record, const struct field_table *table, const char *word,
                      uint8_t *item)
{
    AUTO_FREE char *copy = text_copy(word);
    char *rest = copy;
    for (size_t i = 0; i < table->count; i++) {
        const struct field *field = &table->rows[i];
        const char *text = i + 1 < table->count ? strsep(&rest, ",") : rest;
        if (text || field->kind != FIELD_TEXT)
            read_value(record, field, text ? text : "", item + field->offset);
    }
}

static void read_list(struct raw_record *record, const struct field *field, uint8_t *value)
{
    const struct field_table *table = field->table();
    struct field_list list = {0};
    for (size_t i = 0; i < record->count && !record->failed; i++) {
        if (!text_equal(record->words[i].key, field->key))
            continue;
        list.items = array_grow(list.items, list.count, table->record_size);
        read_item(record, table, record->words[i].value,
                  list.items + list.count++ * table->record_size);
    }
    if (list.count > field->most)
        raw_reject(record, "more than the limits allow of", field->key);
    field_store_list(field, value, list);
}

void raw_read_fields(struct raw_record *record, const struct field_table *table, uint8_t *value)
{
    for (const struct field *field = table->rows; field < table->rows + table->count; field++) {
        const char *text;
        if (field->kind == FIELD_RECORD)
            raw_read_fields(record, field->table(), value + field->offset);
        else if (field->kind == FIELD_LIST)
            read_list(record, field, value);
        else if ((text = raw_text(record, field->key)))
            read_value(record, field, text, value + field->offset);
    }
}
