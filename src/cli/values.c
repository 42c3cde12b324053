#include "cli/values.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/bytes.h"

#define DIGITS "0123456789"

bool value_is_digits(const char *text)
{
    return *text && !text[strspn(text, DIGITS)];
}

/* Returns 0 unless `text` is a number from 1 to `most`. */
static uint32_t positive_number(const char *text, uint32_t most)
{
    const unsigned long long number = value_is_digits(text) ? strtoull(text, NULL, 10) : 0;
    return number <= most ? (uint32_t)number : 0;
}

bool value_count(const char *what, const char *text, uint32_t most, uint32_t *count,
                 struct error *error)
{
    *count = positive_number(text, most);
    return *count || error_set(error, "--%s needs a number from 1 to %" PRIu32 ", not '%s'", what,
                               most, text);
}

static int64_t unit_named(const char *name)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {{"", SECOND},  {"us", MICROSECOND}, {"ms", MILLISECOND},
                 {"s", SECOND}, {"m", 60 * SECOND},  {"h", 3600 * SECOND}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_equal(name, units[i].name))
            return units[i].length;
    return 0;
}

bool value_duration(const char *what, const char *text, bool may_be_zero, int64_t *duration,
                    struct error *error)
{
    /* strtod alone would also take signs, exponents, "inf" and "nan". */
    const size_t length = strspn(text, DIGITS ".");
    char *end;
    const double number = strtod(text, &end);
    const int64_t unit = unit_named(text + length);
    if (!length || end != text + length || !unit)
        return error_set(error, "--%s needs a duration such as 500ms, 2s, 1.5 or 1m, not '%s'",
                         what, text);
    const double nanoseconds = number * (double)unit + 0.5;
    if (nanoseconds >= (double)LONGEST_DURATION)
        return error_set(error, "--%s %s is too long", what, text);
    *duration = (int64_t)nanoseconds;
    return *duration || may_be_zero || error_set(error, "--%s must be longer than zero", what);
}

bool value_choice(const char *what, const char *text, const char *const *choices, unsigned *choice,
                  struct error *error)
{
    AUTO_BUFFER struct buffer list = {0};
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (text_equal(text, choices[*choice]))
            return true;
        const char *separator = !*choice ? "" : choices[*choice + 1] ? ", " : " or ";
        buffer_format(&list, "%s%s", separator, choices[*choice]);
    }
    return error_set(error, "--%s must be %s, not '%s'", what, buffer_text(&list), text);
}

bool value_states(const char *what, const char *text, struct error *error)
{
    static const char letters[] = "RSDTtZXIP";
    return !text[strspn(text, letters)] ||
           error_set(error, "--%s takes the letters %s, as ps prints them, not '%s'", what, letters,
                     text);
}

bool value_folder(const char *what, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_set(error, "--%s %s: %s", what, path, strerror(errno));
    return S_ISDIR(status.st_mode) || error_set(error, "--%s %s is not a folder", what, path);
}

bool value_add_pid(const char *text, struct id_list *pids, struct error *error)
{
    const int32_t pid = (int32_t)positive_number(text, INT32_MAX);
    if (!pid)
        return error_set(error, "'%s' is not a valid pid", text);
    if (!id_list_has(pids, pid))
        *PUSH(pids->ids, pids->count) = pid;
    return true;
}

bool value_add_target(struct options *options, const char *target, struct error *error)
{
    if (value_is_digits(target))
        return value_add_pid(target, &options->selection.pids, error);
    *PUSH(options->inputs, options->input_count) = target;
    return *target || error_set(error, "an empty argument is neither a pid nor a file");
}
