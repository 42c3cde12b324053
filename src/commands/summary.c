#include "commands/summary.h"

#include "analysis/analysis.h"
#include "analysis/brief.h"
#include "analysis/overview.h"
#include "analysis/own_code.h"
#include "runtime/runtime.h"

/* A related process may turn out to be part of a finding, once there are names. */
static void leave_folded_unnamed(struct snapshot *snapshot)
{
    struct overview overview = overview_build(snapshot);
    for (size_t i = 0; i < overview.count; i++) {
        const struct overview_section *section = &overview.sections[i];
        for (size_t p = 0; p < section->process_count; p++)
            snapshot->processes[section->processes[p] - snapshot->processes].left_unnamed =
                !section->shown && section->relevance > RELEVANCE_RELATED;
    }
    overview_deinit(&overview);
}

/* The libraries' own locks have no exported names, and a finding is clearer with one. */
static void mark_file_of_lock(bool *printed, const struct actor *actor)
{
    const struct module *module = process_module_at(actor->process, actor->wait->lock.address);
    if (module && lock_has_holder(&actor->diagnosis->lock) && !actor->diagnosis->lock.is_global)
        printed[module->file] = true;
}

static bool is_in_summary(const struct named_frame *named)
{
    return !is_library_frame(named);
}

/* A frame's number counts what is inlined into the frames before it, so with `numbered` those need
 * their debug data too. */
static void skip_unprinted_files(struct snapshot *snapshot,
                                 bool (*is_printed)(const struct named_frame *), bool numbered)
{
    AUTO_FREE bool *printed = ALLOCATE(bool, snapshot->file_count);
    struct backtrace backtrace = {0};
    struct thread_ref ref = THREAD_REF_START;
    while (snapshot_next_thread(snapshot, &ref)) {
        const struct actor actor = snapshot_actor(snapshot, ref);
        if (actor.process->left_unnamed)
            continue;
        mark_file_of_lock(printed, &actor);
        backtrace_fill_actor(&backtrace, snapshot, &actor);
        bool is_needed = false;
        for (size_t i = backtrace.count; i-- > 0;) {
            is_needed = (is_needed && numbered) || is_printed(&backtrace.frames[i]);
            if (is_needed && backtrace.frames[i].module)
                printed[backtrace.frames[i].module->file] = true;
        }
    }
    backtrace_deinit(&backtrace);
    for (size_t i = 0; i < snapshot->file_count; i++)
        snapshot->files[i]->skip_debug_data |= !printed[i];
}

void summary_limit_lookups(struct snapshot *snapshot)
{
    runtime_label_origins(snapshot);
    analysis_run(snapshot);
    leave_folded_unnamed(snapshot);
    skip_unprinted_files(snapshot, is_in_summary, false);
    snapshot_clear_analysis(snapshot);
}

void brief_limit_lookups(struct snapshot *snapshot, bool numbered)
{
    runtime_label_origins(snapshot);
    skip_unprinted_files(snapshot, brief_keeps_frame, numbered);
}
