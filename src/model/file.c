#include "model/file.h"

void symbol_clear(struct symbol *symbol)
{
    for (size_t i = 0; i < symbol->place_count; i++)
        place_deinit(&symbol->places[i]);
    free(symbol->places);
    *symbol = (struct symbol){.key = symbol->key};
}

void file_deinit(struct file *file)
{
    for (size_t i = 0; i < file->symbol_count; i++)
        symbol_clear(&file->symbols[i]);
    free(file->symbols);
    table_deinit(&file->symbol_index);
    buffer_deinit(&file->image);
    free(file->path);
    free(file->note);
    *file = (struct file){0};
}

bool file_same_identity(const struct file *a, const struct file *b)
{
    return text_equal(a->path, b->path) && a->offset == b->offset && a->deleted == b->deleted &&
           a->arch == b->arch && build_id_equal(&a->build_id, &b->build_id) && a->size == b->size &&
           a->checksum == b->checksum && a->head_checksum == b->head_checksum &&
           a->device == b->device && a->inode == b->inode;
}

void file_want_symbol(struct file *file, uint64_t key)
{
    if (table_find(&file->symbol_index, key) != NOT_FOUND)
        return;
    table_add(&file->symbol_index, key, file->symbol_count);
    PUSH(file->symbols, file->symbol_count)->key = key;
}

const struct symbol *file_symbol(const struct file *file, uint64_t key)
{
    const size_t index = table_find(&file->symbol_index, key);
    return index == NOT_FOUND ? NULL : &file->symbols[index];
}

bool build_id_set(struct build_id *id, struct span bytes)
{
    if (bytes.size > sizeof id->bytes)
        return false;
    *id = (struct build_id){.size = (uint8_t)bytes.size};
    if (bytes.size)
        memcpy(id->bytes, bytes.data, bytes.size);
    return true;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

void build_id_format(const struct build_id *id, struct buffer *out)
{
    for (size_t i = 0; i < id->size; i++)
        buffer_add_hex(out, id->bytes[i], 2);
}
