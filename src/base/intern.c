#include "base/intern.h"

size_t intern_add(struct intern *intern, struct span bytes)
{
    const uint64_t hash = hash_bytes(0, bytes);
    size_t cursor = 0, index;
    while ((index = table_next(&intern->index, hash, &cursor)) != NOT_FOUND)
        if (span_equal(buffer_span(&intern->items[index]), bytes))
            return index;
    table_add(&intern->index, hash, intern->count);
    buffer_add(PUSH(intern->items, intern->count), bytes.data, bytes.size);
    return intern->count - 1;
}

void intern_deinit(struct intern *intern)
{
    for (size_t i = 0; i < intern->count; i++)
        buffer_deinit(&intern->items[i]);
    free(intern->items);
    table_deinit(&intern->index);
    *intern = (struct intern){0};
}

void key_add_text(struct buffer *key, const char *text)
{
    text = text ? text : "";
    buffer_add_chars(key, text, strlen(text) + 1);
}
