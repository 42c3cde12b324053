/* An ELF file that some process maps: what identifies it, and the names found in it. The
 * snapshot owns its files, one for all the processes that map it, and a file owns its strings,
 * image and symbols. This is only a description; object/object.h opens the file. */
#ifndef USTACK_MODEL_FILE_H
#define USTACK_MODEL_FILE_H

#include "arch/arch.h"
#include "base/table.h"
#include "model/limits.h"
#include "model/place.h"

struct build_id {
    uint8_t size;
    uint8_t bytes[LIMIT_BUILD_ID];
};

/* A live process or a core through which the file can be reached. */
struct file_origin {
    int32_t tid;
    uint32_t core;               /* one more than its index among the inputs, or 0 */
    uint64_t map_start, map_end; /* one of its mappings */
    uint64_t base, program_headers;
};

/* Set in a symbol's key when it asks for a variable, not for code. */
#define SYMBOL_IS_DATA (UINT64_C(1) << 63)

struct symbol {
    uint64_t key;         /* the distance from the module's base */
    struct place *places; /* innermost first */
    size_t place_count;
};

/* Where a worker may read the file from. After a hang or a crash, the next one is tried. */
enum file_access { ACCESS_DISK, ACCESS_MEMORY, ACCESS_NONE };

struct file {
    char *path;
    uint64_t offset; /* of the ELF header, if the path names an archive that holds the file */
    bool deleted;
    const struct arch *arch;
    uint64_t link_address; /* the address that the file itself gives to its base */

    struct build_id build_id;
    /* A file without a build-id is known by its size and checksum, or else by the checksum of
     * its first `head_size` bytes. */
    uint64_t size;
    uint32_t checksum;
    uint32_t head_size, head_checksum;
    struct buffer image; /* the vDSO or generated code, which are in no file system */

    /* These tell how to reach the file while its processes live. */
    uint64_t device, inode;
    struct file_origin origins[2];

    enum file_access access;
    bool skip_debug_data;
    bool has_runtime;  /* it holds a language runtime, whose heap is worth inspecting */
    bool is_inflating; /* the first worker has begun on its debug data */
    bool missing;
    char *note;
    struct place nameless; /* has only labels, which stand for the addresses that have no place */
    struct symbol *symbols;
    size_t symbol_count;
    struct table symbol_index;
};

/* The paths of the files that come with an image. */
#define PATH_OF_VDSO "[vdso]"
#define PATH_OF_JIT_CODE "[jit]"

static inline bool file_is_only_in_memory(const struct file *file)
{
    return text_equal(file->path, PATH_OF_VDSO) || text_equal(file->path, PATH_OF_JIT_CODE);
}

/* Tells whether a live process or a core showed the file's program headers. */
static inline bool file_headers_were_read(const struct file *file)
{
    return file->origins[0].program_headers != file->origins[0].base;
}

void file_deinit(struct file *file);
bool file_same_identity(const struct file *a, const struct file *b);
/* Adds a symbol without places, for a worker to fill, unless the key has one. Pointers to the
 * other symbols die. */
void file_want_symbol(struct file *file, uint64_t key);
/* Returns NULL if the key was never wanted. A symbol that was not resolved has no places. */
const struct symbol *file_symbol(const struct file *file, uint64_t key);
/* Frees the places, and keeps the key. */
void symbol_clear(struct symbol *symbol);

/* Returns false, and leaves `id` alone, if there are more than LIMIT_BUILD_ID bytes. */
bool build_id_set(struct build_id *id, struct span bytes);
bool build_id_equal(const struct build_id *a, const struct build_id *b);
void build_id_format(const struct build_id *id, struct buffer *out);

#endif
