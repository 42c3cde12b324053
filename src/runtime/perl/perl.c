/* Perl's entry in the table of runtimes. */
#include "object/dynamic.h"
#include "runtime/perl/reader.h"

enum { OLDEST_VERSION = 26, NEWEST_VERSION = 44 };

/* A program that is linked with libperl may have copies of its variables, but not of this. */
static bool claims(const struct object *object)
{
    struct elf_symbol symbol;
    return dynamic_find_export(object, PERL_EVALUATOR "standard", &symbol);
}

static uint64_t variable(const struct perl *perl, const char *name, size_t size)
{
    const uint64_t address = inspection_export(perl->inspection, name);
    return address ? heap_integer(perl->heap, address, size) : 0;
}

/* Odd versions are for development, and their layouts change from month to month. */
static bool is_known(const struct perl *perl)
{
    const struct inspection *inspection = perl->inspection;
    const unsigned revision = (unsigned)variable(perl, "PL_revision", 1), version = perl->version;
    if (revision != 5 || version < OLDEST_VERSION || version > NEWEST_VERSION || version % 2)
        inspection_note(inspection, "Perl %u.%u is not a known version" ONLY_NATIVE, revision,
                        version);
    else if (inspection->process->arch->id != ARCH_X86_64)
        inspection_note(inspection, "Perl is read only on x86-64" ONLY_NATIVE);
    else
        return true;
    return false;
}

static void learn_build(struct perl *perl)
{
    const struct inspection *inspection = perl->inspection;
    const char *options =
        inspection_constant(inspection, inspection_export(inspection, "PL_bincompat_options"));
    const uint64_t compiling = inspection_export(inspection, "PL_compiling");
    perl->has_threads = inspection_export(inspection, "perl_clone");
    perl->has_wide_numbers =
        options && (strstr(options, "USE_LONG_DOUBLE") || strstr(options, "USE_QUADMATH"));
    perl->interpreter_size = variable(perl, "PL_interp_size", sizeof(uint16_t));
    perl->globals = (struct perl_state){inspection_export(inspection, "PL_op"),
                                        inspection_export(inspection, "PL_curcop"),
                                        inspection_export(inspection, "PL_curstackinfo"),
                                        {compiling, compiling + 1}};
    perl->first_interpreter =
        perl->globals.cop ? perl->globals.cop : variable(perl, "PL_curinterp", sizeof(uint64_t));
    perl_learn_ops(perl);
}

static void inspect(struct inspection *inspection)
{
    struct perl perl = {.interpreter = {.inspection = inspection,
                                        .read_chain = perl_read_chain,
                                        .name_frame = perl_name_frame,
                                        .evaluator = PERL_EVALUATOR},
                        .inspection = inspection,
                        .heap = &inspection->heap};
    perl.version = (unsigned)variable(&perl, "PL_version", 1);
    if (!is_known(&perl))
        return;
    learn_build(&perl);
    if (perl.heap->failed) {
        inspection_note_damage(inspection);
        return;
    }
    perl_list_threads(&perl);
    interpreter_read_stacks(&perl.interpreter);
}

const struct runtime runtime_perl = {.keyword = PERL_KEYWORD,
                                     .title = "Perl",
                                     .claims = claims,
                                     .inspect = inspect,
                                     .label_place = perl_label_place,
                                     .label_process = perl_label_process};
