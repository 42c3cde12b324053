#include "select/select.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <unistd.h>

#include "base/io.h"
#include "base/pool.h"
#include "base/privilege.h"
#include "target/maps.h"

struct candidate {
    uint32_t host;
    int32_t pid;
    struct proc_stat stat;
    char *program, *command;
    bool chosen, listed;
};

struct survey {
    struct pool_job job;
    const struct selection *selection;
    struct candidate *candidates;
    size_t count;
    struct table by_pid;
};

bool selection_is_survey(const struct selection *selection)
{
    return selection->all || selection->tree || selection->name_count || selection->command_count ||
           selection->cgroup;
}

/* A program that rewrites its command line may leave zeros and spaces at its end. */
static char *join_arguments(struct span arguments)
{
    while (arguments.size && strchr(" ", arguments.data[arguments.size - 1]))
        arguments.size--;
    char *command = ALLOCATE(char, arguments.size + 1);
    for (size_t i = 0; i < arguments.size; i++)
        command[i] = (char)(arguments.data[i] ? arguments.data[i] : ' ');
    return command;
}

static void read_candidate(struct pool_job *job, size_t index)
{
    struct survey *survey = CONTAINER_OF(job, struct survey, job);
    struct candidate *candidate = &survey->candidates[index];
    privilege_raise();
    AUTO_CLOSE const int folder = proc_open_threads(candidate->pid);
    AUTO_BUFFER struct buffer arguments = {0};
    if (survey->selection->command_count) {
        proc_read_all(proc_path(folder, candidate->pid, "cmdline"), &arguments, LIMIT_TEXT);
        candidate->command = join_arguments(buffer_span(&arguments));
    }
    if (!proc_read_stat(folder, candidate->pid, &candidate->stat) || !survey->selection->name_count)
        return;
    candidate->program = proc_read_link(proc_path(folder, candidate->pid, "exe"));
    if (candidate->program)
        path_strip_deleted(candidate->program);
}

static void survey_deinit(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        free(survey->candidates[i].program);
        free(survey->candidates[i].command);
    }
    free(survey->candidates);
    table_deinit(&survey->by_pid);
}

static uint64_t pid_key(uint32_t host, int32_t pid)
{
    return (uint64_t)host << 32 | (uint32_t)pid;
}

static struct candidate *find_on_host(const struct survey *survey, uint32_t host, int32_t pid)
{
    const size_t index = table_find(&survey->by_pid, pid_key(host, pid));
    return index == NOT_FOUND ? NULL : &survey->candidates[index];
}

static struct candidate *find(const struct survey *survey, int32_t pid)
{
    return find_on_host(survey, 0, pid);
}

static bool list_candidates(struct survey *survey, const struct id_list *excluded,
                            struct error *error)
{
    struct id_list pids = {0};
    const bool listed = proc_list(PROC_ROOT, SIZE_MAX, &pids) && pids.count;
    const int32_t self = getpid();
    for (size_t i = 0; i < pids.count; i++) {
        if (pids.ids[i] == self || id_list_has(excluded, pids.ids[i]))
            continue;
        table_add(&survey->by_pid, pid_key(0, pids.ids[i]), survey->count);
        PUSH(survey->candidates, survey->count)->pid = pids.ids[i];
    }
    free(pids.ids);
    return listed || error_set(error, "cannot list processes: is /proc mounted?");
}

static bool choose_by_name(struct survey *survey, const char *glob, struct error *error)
{
    bool any = false;
    for (size_t i = 0; i < survey->count; i++) {
        struct candidate *candidate = &survey->candidates[i];
        if (fnmatch(glob, candidate->stat.name, 0) == 0 ||
            (candidate->program && fnmatch(glob, path_base_name(candidate->program), 0) == 0))
            any = candidate->chosen = true;
    }
    return any || error_set(error, "no process is named '%s'", glob);
}

/* The shell or sudo that started us has the pattern itself in its command line. */
static bool choose_by_command(struct survey *survey, const char *glob, struct error *error)
{
    bool any = false;
    for (size_t i = 0; i < survey->count; i++) {
        struct candidate *candidate = &survey->candidates[i];
        if (candidate->command && *candidate->command &&
            fnmatch(glob, candidate->command, 0) == 0 &&
            !(strstr(candidate->command, "--command") && strstr(candidate->command, glob)))
            any = candidate->chosen = true;
    }
    return any || error_set(error, "no process has a command line like '%s'", glob);
}

static bool choose_by_patterns(struct survey *survey, const struct selection *selection,
                               struct error *error)
{
    bool found = true;
    for (size_t i = 0; i < selection->name_count; i++)
        found &= choose_by_name(survey, selection->names[i], error);
    for (size_t i = 0; i < selection->command_count; i++)
        found &= choose_by_command(survey, selection->commands[i], error);
    return found;
}

static void choose_members(struct survey *survey, const char *list_path)
{
    AUTO_CLOSE const int fd =
        openat(AT_FDCWD, list_path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    AUTO_BUFFER struct buffer text = {0};
    if (fd < 0 || !read_to_end(fd, &text, LIMIT_RECORD, deadline_after(SECOND)))
        return;
    char *rest = buffer_text(&text);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct candidate *candidate = find(survey, (int32_t)strtol(line, NULL, 10));
        if (candidate)
            candidate->chosen = true;
    }
}

/* The path may be a folder, or a cgroup's name as /proc/PID/cgroup and systemd give it. */
static char *find_cgroup(const char *path)
{
    static const char *const mounts[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                         "/sys/fs/cgroup/systemd/"};
    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        AUTO_FREE char *list = text_format("%s%s/cgroup.procs", mounts[i], path);
        if (access(list, F_OK) == 0)
            return text_format("%s%s", mounts[i], path);
    }
    return NULL;
}

static bool choose_cgroup(struct survey *survey, const char *path, struct error *error)
{
    AUTO_FREE char *folder = find_cgroup(path);
    FTS *tree = folder ? fts_open((char *[]){folder, NULL},
                                  FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL)
                       : NULL;
    if (!tree)
        return error_set(error, "no such cgroup: %s", path);
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (strcmp(entry->fts_name, "cgroup.procs") == 0)
            choose_members(survey, entry->fts_path);
    fts_close(tree);
    return true;
}

static void choose_descendants(struct survey *survey)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < survey->count; i++) {
            struct candidate *child = &survey->candidates[i];
            const struct candidate *parent = find_on_host(survey, child->host, child->stat.parent);
            if (!child->chosen && parent && parent->chosen)
                grew = child->chosen = true;
        }
    }
}

static void add_process(struct snapshot *snapshot, int32_t pid, struct candidate *candidate,
                        bool named)
{
    if (candidate && candidate->listed)
        return;
    struct process *process = PUSH(snapshot->processes, snapshot->process_count);
    process->pid = pid;
    process->named = named;
    if (!candidate)
        return;
    candidate->listed = true;
    process->parent = candidate->stat.parent;
    process->start_time = candidate->stat.start_time;
    name_set(process->name, candidate->stat.name, strlen(candidate->stat.name));
}

static bool run_survey(struct survey *survey, const struct id_list *excluded,
                       struct deadline deadline, struct error *error)
{
    const struct selection *selection = survey->selection;
    bool found = list_candidates(survey, excluded, error);
    const bool in_time =
        (!selection->name_count && !selection->command_count && !selection->tree) ||
        pool_run(&survey->job, survey->count, deadline);
    for (size_t i = 0; i < survey->count; i++)
        survey->candidates[i].chosen = selection->all;
    for (size_t i = 0; i < selection->pids.count; i++) {
        struct candidate *candidate = find(survey, selection->pids.ids[i]);
        if (candidate)
            candidate->chosen = true;
    }
    found &= choose_by_patterns(survey, selection, error);
    if (selection->cgroup)
        found &= choose_cgroup(survey, selection->cgroup, error);
    if (selection->tree)
        choose_descendants(survey);
    return in_time ? found : error_set(error, "the deadline came before all processes were listed");
}

bool select_processes(const struct selection *selection, const struct id_list *excluded,
                      struct snapshot *snapshot, struct deadline deadline, struct error *error)
{
    struct survey survey = {.job = {.run = read_candidate}, .selection = selection};
    const bool found =
        !selection_is_survey(selection) || run_survey(&survey, excluded, deadline, error);
    for (size_t i = 0; i < selection->pids.count; i++)
        add_process(snapshot, selection->pids.ids[i], find(&survey, selection->pids.ids[i]), true);
    for (size_t i = 0; i < survey.count; i++) {
        struct candidate *candidate = &survey.candidates[i];
        if (candidate->chosen)
            add_process(snapshot, candidate->pid, candidate, false);
    }
    survey_deinit(&survey);
    return found;
}

/* A file does not say which module is the program, so the first argument stands in for it. */
static struct candidate stored_candidate(const struct process *process)
{
    struct candidate candidate = {
        .host = process->host, .pid = process->pid, .stat.parent = process->parent};
    candidate.program = text_copy(span_text(buffer_span(&process->command_line), 0));
    candidate.command = join_arguments(buffer_span(&process->command_line));
    name_set(candidate.stat.name, process->name, strlen(process->name));
    return candidate;
}

bool select_stored(const struct selection *selection, struct snapshot *snapshot,
                   struct error *error)
{
    if (!selection->name_count && !selection->command_count)
        return true;
    struct survey survey = {0};
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const struct process *process = &snapshot->processes[i];
        table_add(&survey.by_pid, pid_key(process->host, process->pid), i);
        *PUSH(survey.candidates, survey.count) = stored_candidate(process);
    }
    const bool found = choose_by_patterns(&survey, selection, error);
    if (selection->tree)
        choose_descendants(&survey);
    for (size_t i = 0; i < survey.count; i++)
        snapshot->processes[i].hidden |= !survey.candidates[i].chosen;
    survey_deinit(&survey);
    return found;
}
