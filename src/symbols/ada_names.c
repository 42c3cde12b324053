#include "symbols/ada_names.h"

#include "base/bytes.h"

#define DIGITS "0123456789"

static const char *operator_named(const char *word)
{
    static const char *const operators[][2] = {
        {"Oabs", "abs"},    {"Oand", "and"},  {"Omod", "mod"},    {"Onot", "not"},
        {"Oor", "or"},      {"Orem", "rem"},  {"Oxor", "xor"},    {"Oeq", "="},
        {"One", "/="},      {"Olt", "<"},     {"Ole", "<="},      {"Ogt", ">"},
        {"Oge", ">="},      {"Oadd", "+"},    {"Osubtract", "-"}, {"Oconcat", "&"},
        {"Omultiply", "*"}, {"Odivide", "/"}, {"Oexpon", "**"},
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (strcmp(word, operators[i][0]) == 0)
            return operators[i][1];
    return NULL;
}

/* GNAT numbers overloaded subprograms and unnamed blocks. */
static bool is_a_number(const char *word)
{
    word += text_starts_with(word, "B_") ? strlen("B_") : 0;
    return strspn(word, DIGITS) && !word[strspn(word, DIGITS "_")];
}

/* Adds one part of a qualified name. Returns false if the compiler has made it up. */
static bool add_word(struct buffer *out, char *word)
{
    /* These mark tasks, their bodies, and the bodies of protected subprograms. */
    static const char *const markers[] = {"", "TK", "TKB", "TB", "B", "N", NULL};
    /* X and what follows it mark a name inside the body of a package. */
    word[strcspn(word, "X")] = '\0';
    if (is_a_number(word))
        return true;
    buffer_add_text(out, out->size ? "." : "");
    if (operator_named(word)) {
        buffer_format(out, "\"%s\"", operator_named(word));
        return true;
    }
    const size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz_" DIGITS);
    buffer_add_chars(out, word, length);
    return length && word[0] != '_' && text_among(word + length, markers);
}

char *ada_decode(const char *encoded)
{
    encoded += text_starts_with(encoded, "_ada_") ? strlen("_ada_") : 0;
    AUTO_FREE char *copy = text_copy_part(encoded, strcspn(encoded, ".$@"));
    AUTO_BUFFER struct buffer out = {0};
    for (char *word = copy, *end; word; word = end ? end + strlen("__") : NULL) {
        if ((end = strstr(word, "__")))
            *end = '\0';
        if (!add_word(&out, word))
            return NULL;
    }
    return out.size ? buffer_take_text(&out) : NULL;
}
