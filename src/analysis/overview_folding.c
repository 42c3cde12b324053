/* Decides what the overview shows, and what it only counts. What is notable is always shown. The
 * rest gets the rows that are left of one screen, the most relevant first. The screen has a fixed
 * size, so that a report is the same on every terminal and in every file. */
#include "analysis/overview.h"

/* The overview's own rows are those of a screen of 24, less a report's opening and its closing. */
enum { OVERVIEW_ROWS = 18, ROWS_OF_A_FINDING = 6, LEAST_ROWS = 6 };
/* A relevant process gets this many entries before a less relevant one gets any. */
enum { FIRST_ENTRIES = 3 };

size_t overview_wait_rows(const struct overview_entry *entry)
{
    const struct actor *example = &entry->waits->example;
    const struct wait *wait = example->wait;
    const bool has_object = wait_is_for_lock(wait) ? !stance_is_idle(entry->stance) ||
                                                         example->diagnosis->lock_symbol ||
                                                         example->diagnosis->lock.use == LOCK_JOIN
                                                   : wait_is_for_process(wait) || wait->object;
    return has_object || entry->wait_count > 1 ? min_size(entry->wait_count, OVERVIEW_WAITS_LISTED)
                                               : 0;
}

static size_t entry_rows(const struct overview_entry *entry)
{
    return 1 + overview_wait_rows(entry);
}

/* Counts its heading, the processes like it, its first entry, the count of the others, and a note
 * on its descriptors. */
static size_t opening_rows(const struct overview_section *section)
{
    return entry_rows(section->entries) + 1 + (section->process_count > 1) +
           (section->entry_count > 1) +
           descriptors_are_notable(&section->processes[0]->descriptors);
}

static void spend(size_t *rows, size_t count)
{
    *rows -= min_size(count, *rows);
}

/* A task without frames, such as an event loop, does not say where the program is. So the first
 * entry that does is shown with it, whatever room is left. */
static void show_own_place(struct overview_section *section, size_t *rows)
{
    if (!section->entries->example.task || section->entries->chain.count)
        return;
    for (size_t i = 1; i < section->entry_count; i++) {
        struct overview_entry *entry = &section->entries[i];
        if (stance_is_idle(entry->stance) || !own_chain_is_own(&entry->chain))
            continue;
        spend(rows, entry->shown ? 0 : entry_rows(entry));
        entry->shown = true;
        return;
    }
}

static void show_section(struct overview_section *section, size_t *rows)
{
    section->shown = section->entries->shown = true;
    spend(rows, opening_rows(section));
    for (size_t i = 1; i < section->entry_count; i++) {
        section->entries[i].shown = stance_is_notable(section->entries[i].stance);
        spend(rows, section->entries[i].shown ? entry_rows(&section->entries[i]) : 0);
    }
    show_own_place(section, rows);
}

static bool may_open(const struct overview_section *section, enum relevance least)
{
    return !section->shown && section->relevance <= least && !section->processes[0]->left_unnamed;
}

/* A few of many equally dull processes would look as if something had singled them out. */
static void show_all_or_none(struct overview *overview, enum relevance least, size_t *rows)
{
    size_t needed = 0;
    for (size_t i = 0; i < overview->count; i++)
        if (!overview->sections[i].shown && overview->sections[i].relevance <= least)
            needed += opening_rows(&overview->sections[i]);
    const bool all_fit = needed <= *rows;
    for (size_t i = 0; all_fit && i < overview->count; i++)
        if (may_open(&overview->sections[i], least))
            show_section(&overview->sections[i], rows);
}

static void show_waiting_entries(struct overview *overview, size_t most, size_t *rows)
{
    for (size_t i = 0; i < overview->count; i++) {
        struct overview_section *section = &overview->sections[i];
        for (size_t e = 0; section->shown && e < min_size(most, section->entry_count); e++) {
            struct overview_entry *entry = &section->entries[e];
            if (entry->shown || stance_is_idle(entry->stance) || entry_rows(entry) > *rows)
                continue;
            entry->shown = true;
            spend(rows, entry_rows(entry));
        }
    }
}

static bool idles_in_own_code(const struct overview_section *section, size_t index, bool is_pool)
{
    const struct overview_entry *entry = &section->entries[index];
    return !entry->shown && entry->stance == STANCE_IDLE && own_chain_is_own(&entry->chain) &&
           (entry->count > section->process_count) == is_pool;
}

/* A thread that has missed its signal looks just like one that waits for work. So where there is
 * room, those are shown that idle in the program's own code. */
static void show_idle_entries(struct overview_section *section, bool pools, size_t *rows)
{
    size_t needed = 0;
    for (size_t i = 0; i < section->entry_count; i++)
        if (idles_in_own_code(section, i, pools))
            needed += entry_rows(&section->entries[i]);
    if (!section->shown || needed > *rows)
        return;
    for (size_t i = 0; i < section->entry_count; i++)
        section->entries[i].shown |= idles_in_own_code(section, i, pools);
    spend(rows, needed);
}

void overview_fold(struct overview *overview, const struct snapshot *snapshot)
{
    size_t rows = OVERVIEW_ROWS - LEAST_ROWS;
    spend(&rows, snapshot->finding_count * ROWS_OF_A_FINDING);
    rows += LEAST_ROWS;
    for (size_t i = 0; i < overview->count; i++) {
        struct overview_section *section = &overview->sections[i];
        if (section->relevance == RELEVANCE_NOTABLE || overview->count == 1 ||
            (may_open(section, RELEVANCE_AT_WORK) && opening_rows(section) <= rows))
            show_section(section, &rows);
    }
    show_waiting_entries(overview, FIRST_ENTRIES, &rows);
    show_all_or_none(overview, RELEVANCE_WAITING, &rows);
    show_waiting_entries(overview, SIZE_MAX, &rows);
    show_all_or_none(overview, RELEVANCE_IDLE, &rows);
    for (size_t i = 0; i < overview->count; i++)
        show_idle_entries(&overview->sections[i], false, &rows);
    for (size_t i = 0; i < overview->count; i++)
        show_idle_entries(&overview->sections[i], true, &rows);
}
