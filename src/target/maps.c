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

static void parse_flags(struct map_entry *entry, const char *flags)
{
    /* A driver marks its mappings in one of these ways, unless they hold plain pages. */
    const bool is_mixed = strstr(flags, " mm"), is_fixed_in_size = strstr(flags, " de");
    entry->dont_dump = strstr(flags, " dd");
    entry->is_io = strstr(flags, " io") || strstr(flags, " pf") || (is_mixed && is_fixed_in_size);
    entry->is_hugetlb = strstr(flags, " ht");
    entry->is_ordinary = entry->is_hugetlb || !(entry->is_io || is_mixed || is_fixed_in_size);
    entry->has_fault_handler = strstr(flags, " um") || strstr(flags, " uw") || strstr(flags, " ui");
    entry->has_guard_pages = strstr(flags, " gu");
}

/* This relies on the kernel's order of lines: shared pages, anonymous ones, then huge ones. */
static void parse_detail(struct map_entry *entry, const char *line)
{
    const char *value = strchr(line, ':');
    const uint64_t size = value ? strtoull(value + 1, NULL, 10) * 1024 : 0;
    if (text_starts_with(line, "VmFlags:")) {
        parse_flags(entry, line);
    } else if (text_starts_with(line, "Rss:") || text_starts_with(line, "Private_Hugetlb:")) {
        entry->resident_size += size;
    } else if (text_starts_with(line, "Shared_Clean:") || text_starts_with(line, "Shared_Dirty:")) {
        entry->forked_size += size;
    } else if (text_starts_with(line, "Anonymous:")) {
        entry->has_private_pages |= size > 0;
        entry->forked_size = min_u64(entry->forked_size, size);
    } else if (text_starts_with(line, "Shared_Hugetlb:")) {
        entry->resident_size += size;
        entry->forked_size += entry->shared ? 0 : size;
    } else if (text_starts_with(line, "Swap:")) {
        entry->has_private_pages |= size > 0;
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

const struct map_entry *maps_find(const struct maps *maps, uint64_t address)
{
    const size_t at = COUNT_LEADING(i, maps->count, maps->entries[i].end <= address);
    return at < maps->count && maps->entries[at].start <= address ? &maps->entries[at] : NULL;
}

bool map_entry_is_file(const struct map_entry *entry)
{
    static const char *const anonymous[] = {"/dev/zero", "/anon_hugepage", NULL};
    return entry->path[0] && entry->path[0] != '[' && !text_among(entry->path, anonymous);
}

bool map_entry_is_device(const struct map_entry *entry)
{
    static const char *const devices[] = {
        "/sys/", "/proc/bus/pci/", "/dmabuf:", "anon_inode:", "[vvar", NULL};
    static const char *const memory[] = {"/dev/shm/", "/dev/hugepages/", "/dev/zero", NULL};
    if (entry->is_io || !entry->path[0])
        return entry->is_io;
    if (text_starts_with(entry->path, "/dev/"))
        return !entry->is_ordinary && !text_starts_with_any(entry->path, memory);
    return text_starts_with_any(entry->path, devices);
}
