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
    uint64_t slot; /* where the value is kept */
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
/* Tells whether the object is a string, and has this ASCII text. */
bool python_text_is(struct python *python, uint64_t object, const char *text);
/* Does the same for a short C string. */
bool python_constant_is(struct python *python, uint64_t address, const char *text);
/* Anything but a bytes object fails the reading. One that is too long gives no bytes. */
struct buffer python_bytes(struct python *python, uint64_t object, size_t longest);

struct python_entries python_dict_entries(struct python *python, uint64_t dict);
bool python_next_entry(struct python *python, struct python_entries *entries,
                       struct python_entry *entry);
struct python_entries python_attributes(struct python *python, uint64_t instance);
/* Returns where the instance keeps the attribute's value, or 0. */
uint64_t python_attribute_slot(struct python *python, uint64_t instance, const char *name);
/* Returns a global of a module that this interpreter has imported, or 0. */
uint64_t python_module_member(struct python *python, uint64_t interpreter, const char *module_name,
                              const char *name);
/* Both return 0 if there is no such name. The first is for a large dict that is searched once,
 * whose keys lie all over the heap; it reads many of them in one request. */
uint64_t python_namespace_find(struct python *python, uint64_t dict, const char *name);
uint64_t python_attribute(struct python *python, uint64_t instance, const char *name);
/* Returns the value of an int that is not negative. */
uint64_t python_number(struct python *python, uint64_t object);

#endif
