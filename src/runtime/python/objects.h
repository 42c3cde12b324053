/* Reads Python's objects: types, strings, dicts and attributes.
 *
 * Addresses are untrusted. An object of the wrong type fails the heap, unless a function says
 * otherwise. Texts and bytes are charged to the heap's budget, and the caller owns them. */
#ifndef USTACK_RUNTIME_PYTHON_OBJECTS_H
#define USTACK_RUNTIME_PYTHON_OBJECTS_H

#include "runtime/python/reader.h"

struct python_entry {
    uint64_t hash; /* 0 in a dict whose keys are all strings */
    uint64_t key, value;
};

/* The entries of a dict, in order. */
struct python_entries {
    uint64_t next, left, stride;
    uint64_t next_value; /* 0 unless the values lie apart from the keys */
};

/* Tells whether the object's type, or one that it derives from, has this name. Unreadable memory
 * is simply no such object. */
bool python_is_a(struct python *python, uint64_t object, const char *type_name);
/* Returns UTF-8 that the caller frees. Anything but a string fails the reading. */
char *python_string(struct python *python, uint64_t object);
/* Anything but a bytes object fails the reading. One that is too long gives no bytes. */
struct buffer python_bytes(struct python *python, uint64_t object, size_t longest);

struct python_entries python_dict_entries(struct python *python, uint64_t dict);
bool python_next_entry(struct python *python, struct python_entries *entries,
                       struct python_entry *entry);
/* Both return 0 if there is no such name. The first is for a large dict that is searched once,
 * whose keys lie all over the heap; it reads many of them in one request. */
uint64_t python_namespace_find(struct python *python, uint64_t dict, const char *name);
uint64_t python_attribute(struct python *python, uint64_t instance, const char *name);

#endif
