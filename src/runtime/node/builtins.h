/* Recognises V8's builtins, its interpreter among them. They are generated when V8 is built, and
 * linked in as one block without unwind tables. Stripping takes their names. */
#ifndef USTACK_RUNTIME_NODE_BUILTINS_H
#define USTACK_RUNTIME_NODE_BUILTINS_H

#include "runtime/node/v8.h"

/* The hook `site_role`. */
enum site_role builtins_role(const struct module_rules *rules, const struct site *site);
/* Tells whether nameless memory holds a copy of the block, which V8 makes to have it near the code
 * that it generates. */
bool builtins_are_copied_to(const struct v8 *v8, struct range mapping);

#endif
