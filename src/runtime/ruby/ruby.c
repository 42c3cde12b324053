/* CRuby's entry in the table of runtimes. */
#include "object/dynamic.h"
#include "runtime/ruby/reader.h"

/* A program that embeds the library may have its own copy of a variable, but not of a function. */
static bool claims(const struct object *object)
{
    struct elf_symbol symbol;
    return dynamic_find_export(object, "ruby_run_node", &symbol) &&
           dynamic_find_export(object, "ruby_version", &symbol);
}

static void inspect(struct inspection *inspection)
{
    struct ruby ruby = {.interpreter = {.inspection = inspection,
                                        .read_chain = ruby_read_chain,
                                        .name_frame = ruby_name_frame,
                                        .has_ended = ruby_has_ended},
                        .inspection = inspection,
                        .heap = &inspection->heap};
    if (!ruby_find_roots(&ruby))
        return;
    ruby_read_threads(&ruby);
    for (size_t i = 0; i < inspection->roster.count; i++)
        ruby_unwind_yjit(&ruby, &inspection->roster.items[i]);
    if (interpreter_read_stacks(&ruby.interpreter))
        ruby_read_locks(&ruby);
    free(ruby.gvls);
}

const struct runtime runtime_ruby = {.keyword = RUBY_KEYWORD,
                                     .title = "Ruby",
                                     .claims = claims,
                                     .inspect = inspect,
                                     .label_place = ruby_label_place,
                                     .label_process = ruby_label_process};
