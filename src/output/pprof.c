/* Writes a profile as pprof's profile.proto describes it, compressed with gzip. */
#include <errno.h>
#include <libdeflate.h>

#include "analysis/activity.h"
#include "base/clock.h"
#include "base/intern.h"
#include "model/cgroup.h"
#include "output/admissions.h"
#include "output/folded.h"

/* These are the numbers that profile.proto gives its fields. */
enum profile_field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { ENTRY_ID = 1 }; /* of a mapping, a location and a function alike */
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };
enum {
    MAPPING_START = 2,
    MAPPING_END,
    MAPPING_OFFSET,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED,
};

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, WIRE_BITS = 3 };
enum { COMPRESSION_LEVEL = 6 };

/* The tables hold encoded entries without their ids, so that equal ones are written once. */
struct profile {
    struct printer *printer;
    struct buffer out;
    struct intern strings, functions, locations, mappings;
    bool has_wall_time;
};

/* One stack of a thread or of some tasks, while it is being encoded. */
struct sample {
    struct buffer locations, labels;
};

/* A number that is left out reads as 0. */
static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    buffer_add_varint(out, field << WIRE_BITS | WIRE_NUMBER);
    buffer_add_varint(out, value);
}

/* Moves `part` into a field, and leaves it empty. */
static void put_part(struct buffer *out, unsigned field, struct buffer *part)
{
    buffer_add_varint(out, field << WIRE_BITS | WIRE_BYTES);
    buffer_add_varint(out, part->size);
    buffer_add(out, part->data, part->size);
    part->size = 0;
}

/* Texts are escaped, since the format demands UTF-8 and pprof prints them as they are. */
static void put_text(struct profile *profile, struct buffer *out, unsigned field, const char *text)
{
    if (!text || !*text)
        return;
    AUTO_BUFFER struct buffer escaped = {0};
    escape_for_terminal(&escaped, text);
    put_number(out, field, intern_add(&profile->strings, buffer_span(&escaped)));
}

/* Returns the id that `entry` has in the table, and leaves `entry` empty. */
static uint64_t take_id(struct intern *table, struct buffer *entry)
{
    const size_t index = intern_add(table, buffer_span(entry));
    entry->size = 0;
    return (uint64_t)index + 1;
}

static void put_table(struct profile *profile, enum profile_field field, struct intern *table)
{
    AUTO_BUFFER struct buffer entry = {0};
    for (size_t i = 0; i < table->count; i++) {
        if (field != PROFILE_STRING)
            put_number(&entry, ENTRY_ID, (uint64_t)i + 1);
        buffer_add(&entry, table->items[i].data, table->items[i].size);
        put_part(&profile->out, field, &entry);
    }
    intern_deinit(table);
}

/* A mapping claims to have all of its names. Otherwise pprof would look them up in whatever file
 * has that path on its own machine, and drop the marks of guessed frames. */
static uint64_t mapping_id(struct profile *profile, const struct module *module)
{
    const struct file *file = profile->printer->snapshot->files[module->file];
    AUTO_BUFFER struct buffer entry = {0}, build_id = {0};
    build_id_format(&file->build_id, &build_id);
    put_number(&entry, MAPPING_START, module->base);
    put_number(&entry, MAPPING_END, module->end);
    put_number(&entry, MAPPING_OFFSET, file->offset + module->copied_from);
    put_text(profile, &entry, MAPPING_PATH, file->path);
    put_text(profile, &entry, MAPPING_BUILD_ID, buffer_text(&build_id));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
        put_number(&entry, field, true);
    return take_id(&profile->mappings, &entry);
}

/* pprof takes the first mapping for the program's. */
static void add_program_mapping(struct profile *profile, const struct process *process)
{
    for (size_t i = 0; !profile->mappings.count && i < process->module_count; i++) {
        const struct file *file = profile->printer->snapshot->files[process->modules[i].file];
        if (file->path && !file_is_only_in_memory(file) &&
            !strstr(path_base_name(file->path), ".so"))
            mapping_id(profile, &process->modules[i]);
    }
}

/* A function has no system name, since pprof would then cut its name as it does C++'s. */
static void put_line(struct profile *profile, struct buffer *location, const char *name,
                     const struct place *place)
{
    AUTO_BUFFER struct buffer part = {0};
    put_text(profile, &part, FUNCTION_NAME, name);
    put_text(profile, &part, FUNCTION_FILE, place->source);
    const uint64_t function = take_id(&profile->functions, &part);
    put_number(&part, LINE_FUNCTION, function);
    put_number(&part, LINE_NUMBER, place->line);
    put_part(location, LOCATION_LINE, &part);
}

/* Adds a frame that has only a name. */
static void add_title(struct profile *profile, struct sample *sample, const char *before,
                      const char *title, const char *after)
{
    AUTO_BUFFER struct buffer location = {0};
    AUTO_FREE char *name = text_format("%s%s%s", before, title, after);
    put_line(profile, &location, name, &(struct place){0});
    buffer_add_varint(&sample->locations, take_id(&profile->locations, &location));
}

/* pprof's graphs drop whatever follows a name of C++, so such a name has its mark in front. */
static char *name_of(const struct named_frame *named)
{
    const struct frame_title title = folded_frame_title(named);
    const bool mark_leads = named->guessed && strstr(title.text, "::");
    return text_format(title.in_brackets ? "%s[%s]%s" : "%s%s%s", mark_leads ? "(?) " : "",
                       *title.text ? title.text : "[unnamed]",
                       named->guessed && !mark_leads ? " (?)" : "");
}

/* An interpreter's frames are calls of their own, though they share a machine frame. */
static bool is_inlined_into(const struct named_frame *inner, const struct named_frame *outer)
{
    return inner->frame == outer->frame && !inner->interpreted && !outer->interpreted;
}

static void add_frames(struct profile *profile, struct sample *sample,
                       const struct backtrace *backtrace, enum stack_end end)
{
    AUTO_BUFFER struct buffer location = {0};
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_frame *named = &backtrace->frames[i];
        AUTO_FREE char *name = name_of(named);
        put_line(profile, &location, name, named->place);
        const bool gap_follows = backtrace_omits_before(backtrace, i + 1);
        if (!gap_follows && i + 1 < backtrace->count && is_inlined_into(named, named + 1))
            continue;
        if (!named->interpreted && named->module)
            put_number(&location, LOCATION_MAPPING, mapping_id(profile, named->module));
        if (!named->interpreted)
            put_number(&location, LOCATION_ADDRESS, frame_lookup_address(named->frame));
        buffer_add_varint(&sample->locations, take_id(&profile->locations, &location));
        if (gap_follows)
            add_title(profile, sample, "[", "omitted", "]");
    }
    const char *root = folded_root_title(backtrace, end);
    if (root)
        add_title(profile, sample, "[", root, "]");
}

static void add_kernel_frames(struct profile *profile, struct sample *sample, const char *lines)
{
    for (const char *at = lines; at && *at; at += strspn(at, "\n")) {
        AUTO_FREE char *function = text_copy_part(at, strcspn(at, "+\n"));
        if (*function)
            add_title(profile, sample, "", function, "_[k]");
        at += strcspn(at, "\n");
    }
}

/* A label has a text or a number. With neither it is left out. */
static void add_label(struct profile *profile, struct sample *sample, const char *key,
                      const char *text, int32_t number)
{
    if (number <= 0 && (!text || !*text))
        return;
    AUTO_BUFFER struct buffer label = {0};
    put_text(profile, &label, LABEL_KEY, key);
    put_text(profile, &label, LABEL_TEXT, text);
    put_number(&label, LABEL_NUMBER, (uint64_t)number);
    put_part(&sample->labels, SAMPLE_LABEL, &label);
}

static void add_actor_labels(struct profile *profile, struct sample *sample,
                             const struct actor *actor)
{
    struct printer *printer = profile->printer;
    const struct process *process = actor->process;
    const struct workload workload = workload_of(process->cgroup);
    backtrace_fill_actor(&printer->backtrace, printer->snapshot, actor);
    const char *const labels[][2] = {
        {"host", printer->snapshot->hosts[process->host].name},
        {"unit", workload.unit},
        {"container", workload.container},
        {"pod", workload.pod},
        {"process", process->name},
        {"idle", actor_is_idle(actor, &printer->backtrace) ? "true" : "false"},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        add_label(profile, sample, labels[i][0], labels[i][1], 0);
    add_label(profile, sample, "pid", NULL, process->pid);
}

/* A file's times are untrusted, and the format's numbers are signed. */
static uint64_t nanoseconds(double seconds)
{
    const double count = seconds * (double)SECOND;
    return count <= 0 ? 0 : count >= (double)INT64_MAX ? INT64_MAX : (uint64_t)(count + 0.5);
}

/* Returns the time that one sample stands for, or 0 for a single dump. */
static double period_seconds(const struct host *host)
{
    return host->sample_count < 2 ? 0
                                  : host_sampled_seconds(host) / (double)(host->sample_count - 1);
}

static void put_sample(struct profile *profile, struct sample *sample,
                       const struct process *process, uint64_t count, bool is_running)
{
    /* pprof's views leave out a sample without frames, which --brief can make. */
    if (!sample->locations.size)
        add_title(profile, sample, "[", "no frames", "]");
    const struct host *host = &profile->printer->snapshot->hosts[process->host];
    AUTO_BUFFER struct buffer values = {0}, entry = {0};
    buffer_add_varint(&values, count);
    buffer_add_varint(&values, is_running ? count : 0);
    if (profile->has_wall_time)
        buffer_add_varint(&values, nanoseconds(period_seconds(host) * (double)count));
    put_part(&entry, SAMPLE_LOCATIONS, &sample->locations);
    put_part(&entry, SAMPLE_VALUES, &values);
    buffer_add(&entry, sample->labels.data, sample->labels.size);
    put_part(&profile->out, PROFILE_SAMPLE, &entry);
    buffer_deinit(&sample->locations);
    buffer_deinit(&sample->labels);
}

static void put_thread(struct profile *profile, struct thread_ref ref)
{
    struct printer *printer = profile->printer;
    const struct actor actor = snapshot_actor(printer->snapshot, ref);
    const struct thread *thread = actor.thread;
    struct sample sample = {0};
    add_program_mapping(profile, actor.process);
    add_actor_labels(profile, &sample, &actor);
    if (!printer->settings->no_thread_names)
        add_label(profile, &sample, "thread", thread_given_name(thread), 0);
    add_label(profile, &sample, "tid", NULL, thread->tid);
    add_label(profile, &sample, "state", (const char[]){thread->state, '\0'}, 0);
    add_kernel_frames(profile, &sample, printer_kernel_stack(printer, ref));
    add_frames(profile, &sample, printer_backtrace(printer, ref), thread->stack.end);
    put_sample(profile, &sample, actor.process, thread_weight(thread), thread->state == 'R');
}

/* A task that is on a thread has been counted as that thread. */
static void put_tasks(struct profile *profile, const struct process *process,
                      const struct task_group *group)
{
    uint64_t count = 0;
    for (size_t i = 0; i < group->member_count; i++)
        count += group->members[i].tid ? 0 : max_u64(group->members[i].sample_count, 1);
    if (!count)
        return;
    struct sample sample = {0};
    add_actor_labels(profile, &sample, &(struct actor){.process = process, .group = group});
    add_label(profile, &sample, "task", task_group_noun(group), 0);
    add_label(profile, &sample, "state", group->state, 0);
    add_frames(profile, &sample, printer_task_backtrace(profile->printer, process, &group->stack),
               group->stack.end);
    put_sample(profile, &sample, process, count, group->urgency == TASK_ACTIVE);
}

static void put_type(struct profile *profile, enum profile_field field, const char *name,
                     const char *unit)
{
    AUTO_BUFFER struct buffer type = {0};
    put_text(profile, &type, TYPE_NAME, name);
    put_text(profile, &type, TYPE_UNIT, unit);
    put_part(&profile->out, field, &type);
}

/* Of several hosts, the one that was sampled for longest gives the times. */
static void put_header(struct profile *profile)
{
    const struct snapshot *snapshot = profile->printer->snapshot;
    const struct host *host = NULL;
    uint64_t duration = 0;
    for (size_t i = 0; i < snapshot->host_count; i++) {
        const struct host *other = &snapshot->hosts[i];
        const uint64_t span = nanoseconds(period_seconds(other) * (double)other->sample_count);
        if (!host || span > duration)
            host = other;
        duration = max_u64(duration, span);
    }
    profile->has_wall_time = duration > 0;
    put_type(profile, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_type(profile, PROFILE_SAMPLE_TYPE, "running", "count");
    if (profile->has_wall_time)
        put_type(profile, PROFILE_SAMPLE_TYPE, "wall", "nanoseconds");
    put_text(profile, &profile->out, PROFILE_DEFAULT_TYPE, "samples");
    put_type(profile, PROFILE_PERIOD_TYPE, "wall", "nanoseconds");
    put_number(&profile->out, PROFILE_PERIOD, host ? nanoseconds(period_seconds(host)) : 0);
    put_number(&profile->out, PROFILE_TIME, host && host->time > 0 ? (uint64_t)host->time : 0);
    put_number(&profile->out, PROFILE_DURATION, duration);
    AUTO_FREE char *unfairness = unfairness_in_words(snapshot);
    put_text(profile, &profile->out, PROFILE_COMMENT, unfairness);
    put_text(profile, &profile->out, PROFILE_COMMENT,
             snapshot->cut_short ? "this profile is partial" : NULL);
}

static void print_compressed(struct printer *printer, struct span bytes)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor) {
        printer->error = ENOMEM;
        return;
    }
    const size_t room = libdeflate_gzip_compress_bound(compressor, bytes.size);
    uint8_t *packed = buffer_reserve(&printer->out, room);
    printer->out.size += libdeflate_gzip_compress(compressor, bytes.data, bytes.size, packed, room);
    libdeflate_free_compressor(compressor);
}

void print_pprof(struct printer *printer)
{
    const struct snapshot *snapshot = printer->snapshot;
    struct profile profile = {.printer = printer};
    /* The format wants the empty string first. */
    intern_add(&profile.strings, (struct span){(const uint8_t *)"", 0});
    put_header(&profile);
    for (struct thread_ref ref = THREAD_REF_START; snapshot_next_thread(snapshot, &ref);)
        put_thread(&profile, ref);
    for (size_t p = 0; p < snapshot->process_count; p++) {
        const struct process *process = &snapshot->processes[p];
        for (size_t i = 0; !process->hidden && i < process->tasks.count; i++)
            put_tasks(&profile, process, &process->tasks.groups[i]);
    }
    put_table(&profile, PROFILE_MAPPING, &profile.mappings);
    put_table(&profile, PROFILE_LOCATION, &profile.locations);
    put_table(&profile, PROFILE_FUNCTION, &profile.functions);
    put_table(&profile, PROFILE_STRING, &profile.strings);
    print_compressed(printer, buffer_span(&profile.out));
    buffer_deinit(&profile.out);
}
