#include "target/maps.h"

#include <sys/sysmacros.h>

void maps_deinit(struct maps *maps)
{
    buffer_deinit(&maps->text);
    free(maps->entries);
    *maps = (struct maps){0};
}

/* Reads digits and the one separator after them. */
static uint64_t take_number(char **text, int base)
{
    uint64_t value = 0;
    for (int digit; (digit = hex_digit_value(**text)) >= 0 && digit < base; ++*text)
        value = value * (unsigned)base + (unsigned)digit;
    *text += **text != '\0';
    return value;
}

bool path_strip_deleted(char *path)
{
    static const char suffix[] = " (deleted)";
    const bool deleted = text_ends_with(path, suffix);
    if (deleted)
        path[strlen(path) - strlen(suffix)] = '\0';
    return deleted;
}

static void parse_mapping(struct maps *maps, char *line)
{
    struct map_entry entry = {0};
    entry.start = take_number(&line, 16);
    entry.end = take_number(&line, 16);
    if (strnlen(line, 5) < 5 || entry.end <= entry.start || maps->count == LIMIT_MAPPINGS)
        return;
    entry.readable = line[0] == 'r';
    entry.writable = line[1] == 'w';
    entry.executable = line[2] == 'x';
    entry.shared = line[3] == 's';
    line += 5;
    entry.offset = take_number(&line, 16);
    const unsigned major = (unsigned)take_number(&line, 16);
    entry.device = makedev(major, (unsigned)take_number(&line, 16));
    entry.inode = take_number(&line, 10);
    line += strspn(line, " ");
    entry.deleted = path_strip_deleted(line);
    entry.path = line;
    /* A process that is changing its mappings can make the list repeat itself. */
    while (maps->count && maps->entries[maps->count - 1].end > entry.start)
        maps->count--;
    *PUSH(maps->entries, maps->count) = entry;
}

static void parse_detail(struct map_entry *entry, const char *line)
{
    if (text_starts_with(line, "VmFlags:")) {
        entry->dont_dump = strstr(line, " dd");
        entry->is_io = strstr(line, " io") || strstr(line, " pf") ||
                       (strstr(line, " mm") && strstr(line, " de"));
        entry->is_hugetlb = strstr(line, " ht");
        entry->has_fault_handler =
            strstr(line, " um") || strstr(line, " uw") || strstr(line, " ui");
        entry->has_guard_pages = strstr(line, " gu");
    } else if (text_starts_with(line, "Anonymous:") || text_starts_with(line, "Swap:")) {
        entry->has_private_pages |= strtoull(strchr(line, ':') + 1, NULL, 10) > 0;
    }
}

void maps_parse(struct maps *maps)
{
    char *rest = buffer_text(&maps->text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (*line < 'A' || *line > 'Z')
            parse_mapping(maps, line);
        else if (maps->count)
            parse_detail(&maps->entries[maps->count - 1], line);
    }
}

static int compare_address_with_entry(const void *key, const void *element)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct map_entry *entry = element;
    return address < entry->start ? -1 : address >= entry->end;
}

const struct map_entry *maps_find(const struct maps *maps, uint64_t address)
{
    return maps->count ? bsearch(&address, maps->entries, maps->count, sizeof *maps->entries,
                                 compare_address_with_entry)
                       : NULL;
}

bool map_entry_is_file(const struct map_entry *entry)
{
    static const char *const anonymous[] = {"/dev/zero", "/anon_hugepage", NULL};
    return entry->path[0] && entry->path[0] != '[' && !text_among(entry->path, anonymous);
}

bool map_entry_is_device(const struct map_entry *entry)
{
    static const char *const memory_folders[] = {"/dev/shm/", "/dev/hugepages/", "/dev/zero", NULL};
    if (text_starts_with_any(entry->path, memory_folders))
        return entry->is_io;
    return entry->is_io || text_starts_with(entry->path, "/dev/") ||
           text_starts_with(entry->path, "/sys/") || text_starts_with(entry->path, "anon_inode:") ||
           text_starts_with(entry->path, "[vvar");
}
