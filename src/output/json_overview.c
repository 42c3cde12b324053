#include "output/json_overview.h"

#include "output/json_waits.h"
#include "output/overview_words.h"
#include "output/words.h"

static void write_waits(struct json *json, const struct overview_entry *entry)
{
    json_open(json, "waits", "[");
    for (size_t i = 0; i < entry->wait_count; i++) {
        AUTO_FREE char *words =
            overview_wait_in_words(json->printer->snapshot, &entry->waits[i].example);
        if (!words)
            continue;
        json_open(json, NULL, "{");
        json_number(json, "count", (int64_t)entry->waits[i].count);
        json_text(json, "summary", words);
        json_close(json, "}");
    }
    json_close(json, "]");
}

static void write_frames(struct json *json, const struct own_chain *chain)
{
    json_open(json, "frames", "[");
    for (size_t i = 0; i < chain->count; i++) {
        struct named_frame named = chain->links[i].frame;
        struct place place = *named.place;
        place.line = chain->links[i].line_varies ? 0 : place.line;
        named.place = &place;
        json_frame(json, NULL, &named);
    }
    json_close(json, "]");
    JSON_OPTIONAL(json_text, json, "through", chain->through);
}

static void write_entry(struct json *json, const struct overview_entry *entry)
{
    AUTO_FREE char *name = overview_entry_name(entry);
    json_open(json, NULL, "{");
    json_text(json, "state", stance_name(entry->stance));
    json_bool(json, "notable", stance_is_notable(entry->stance));
    json_bool(json, "folded", !entry->shown);
    JSON_OPTIONAL(json_bool, json, "internal",
                  entry->is_internal || entry->stance == STANCE_INTERNAL);
    json_number(json, "count", (int64_t)entry->count);
    json_text(json, "noun", actor_noun(&entry->example));
    json_text(json, "name", name);
    json_open(json, "tids", "[");
    for (size_t i = 0; i < entry->tid_count; i++)
        json_number(json, NULL, entry->tids[i]);
    json_close(json, "]");
    if (entry->knows_time) {
        json_number(json, "shortest_ms", (int64_t)min_u64(entry->shortest_ms, INT64_MAX));
        json_number(json, "longest_ms", (int64_t)min_u64(entry->longest_ms, INT64_MAX));
    }
    JSON_OPTIONAL(json_number, json, "cpu_percent", (int64_t)entry->cpu_percent);
    /* A runtime's own threads are one entry wherever they are. */
    write_frames(json, entry->stance == STANCE_INTERNAL ? &(struct own_chain){0} : &entry->chain);
    write_waits(json, entry);
    json_close(json, "}");
}

static void write_processes(struct json *json, const struct overview_section *section)
{
    json_open(json, "processes", "[");
    for (size_t i = 0; i < section->process_count && printer_make_room(json->printer); i++) {
        const struct process *process = section->processes[i];
        json_open(json, NULL, "{");
        json_text(json, "host",
                  json_name_or_null(json->printer->snapshot->hosts[process->host].name));
        json_number(json, "pid", process->pid);
        json_text(json, "name", json_name_or_null(process->name));
        json_command_line(json, process);
        json_cgroup(json, process);
        if (descriptors_are_notable(&process->descriptors))
            json_descriptors(json, &process->descriptors);
        json_close(json, "}");
    }
    json_close(json, "]");
}

static void write_section(struct json *json, const struct overview_section *section)
{
    json->needs_line = true;
    json_open(json, NULL, "{");
    write_processes(json, section);
    json_bool(json, "folded", !section->shown);
    JSON_OPTIONAL(json_bool, json, "children_left_out", section->children_left_out);
    JSON_OPTIONAL(json_bool, json, "peers_left_out", section->leads_outside);
    json_open(json, "entries", "[");
    for (size_t i = 0; section->shown && i < section->entry_count; i++)
        if (printer_make_room(json->printer))
            write_entry(json, &section->entries[i]);
    json_close(json, "]");
    json_close(json, "}");
}

void json_overview(struct json *json)
{
    struct overview overview = overview_build(json->printer->snapshot);
    json->needs_line = true;
    json_open(json, "overview", "[");
    for (size_t i = 0; i < overview.count; i++)
        write_section(json, &overview.sections[i]);
    json_close(json, "]");
    overview_deinit(&overview);
}
