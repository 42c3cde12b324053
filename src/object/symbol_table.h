/* An object's symbols from every source, sorted once. The first lookup loads them, which may open
 * the debug file. The object owns the table and the names. A damaged source gives fewer symbols,
 * and never an error. */
#ifndef USTACK_OBJECT_SYMBOL_TABLE_H
#define USTACK_OBJECT_SYMBOL_TABLE_H

#include "object/object.h"

struct symbol_match {
    const char *name; /* mangled, perhaps with a version after '@' */
    uint64_t start, end;
    bool is_thumb, is_global;
    bool is_indirect; /* the name is an indirect function's, and the code is its resolver's */
};

/* Among aliases, gives the public name. An address that no symbol covers has none. */
bool symbol_table_function(struct object *object, uint64_t address, struct symbol_match *match);
bool symbol_table_variable(struct object *object, uint64_t address, struct symbol_match *match);
/* Finds the address of the function or variable with this name, by reading the whole table. Fails
 * if the file imports the name, or gives it to an indirect function or to more than one address. */
bool symbol_table_address_of(struct object *object, const char *name, uint64_t *address);
/* Whether the file defines or uses symbols of GNAT's runtime. */
bool symbol_table_has_ada(struct object *object);
/* The nearest function that starts at or below `address`, whether it covers it or not. */
bool symbol_table_function_before(struct object *object, uint64_t address,
                                  struct symbol_match *match);

/* A lookup does this itself if need be. */
void symbol_table_prepare(struct object *object);
bool symbol_table_is_ready(const struct object *object);
/* A worker keeps its tables until it exits. This is for a fuzzer, which reads file after file. */
void symbol_table_free(struct symbol_table *table);

#endif
