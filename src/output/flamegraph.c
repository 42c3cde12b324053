/* Writes a flame graph as one self-contained SVG file. The graph grows downwards, so that the roots
 * are on the first screen however deep a stack is. Names reach the script only as text nodes. */
#include <inttypes.h>

#include "output/admissions.h"
#include "output/folded.h"

enum { ROW = 18, TOP = 134, BOTTOM = 8 };

#define LABEL_FILL "#e4e1da"
#define KERNEL_FILL "#a8d8b0"
#define GUESS_FILL "#d9c2e9"
#define UNNAMED_FILL "#c4c4c4"

struct box {
    const char *name;
    size_t length;
    uint64_t start, running_before;
};

struct graph {
    struct printer *printer;
    uint64_t total, position, running;
    struct box *open; /* the boxes that are not finished yet, by depth */
    size_t depth;
};

static const char style[] = "<style>\n"
                            "text { font: 12px monospace; fill: #111; pointer-events: none }\n"
                            "#heading { font: bold 15px sans-serif }\n"
                            "#boxes svg { cursor: pointer }\n"
                            "#boxes rect { stroke: #fff; stroke-width: 1 }\n"
                            "#bias { fill: #b00 }\n"
                            "#boxes svg:hover rect { stroke: #000 }\n"
                            "</style>\n";

static const char script[] =
    "<script><![CDATA[\n"
    "const boxes = document.getElementById('boxes');\n"
    "const details = document.getElementById('details'), hint = details.textContent;\n"
    "const extent = box => [+box.dataset.start, +box.dataset.count, box.y.baseVal.value];\n"
    "const whole = box => box.firstChild.textContent.replace(/ \\([^(]*$/, '');\n"
    "function fit() {\n"
    "  const page = window.innerWidth;\n"
    "  for (const box of boxes.children) {\n"
    "    const short = box.dataset.short = box.dataset.short || box.lastChild.textContent;\n"
    "    const room = Math.floor((parseFloat(box.getAttribute('width')) * page / 100 - 6) / "
    "7.25);\n"
    "    const last = short[0] === '[' ? short : short.split(/::|\\.(?=[^.]{3,}$)/).pop();\n"
    "    box.lastChild.textContent = [whole(box), short, last].find(name => name.length <= room)\n"
    "      || (room < 4 ? '' : last.slice(0, room - 1) + '\\u2026');\n"
    "  }\n"
    "}\n"
    "function zoom(target) {\n"
    "  const [from, width, top] = extent(target);\n"
    "  for (const box of boxes.children) {\n"
    "    const [start, count, y] = extent(box);\n"
    "    const left = Math.max(start, from), right = Math.min(start + count, from + width);\n"
    "    box.style.display = left < right ? '' : 'none';\n"
    "    box.style.opacity = y < top ? 0.5 : 1;\n"
    "    box.setAttribute('x', 100 * (left - from) / width + '%');\n"
    "    box.setAttribute('width', 100 * Math.max(right - left, 0) / width + '%');\n"
    "  }\n"
    "  fit();\n"
    "}\n"
    "fit();\n"
    "window.addEventListener('resize', fit);\n"
    "boxes.addEventListener('click', event => zoom(event.target.closest('svg')));\n"
    "boxes.addEventListener('mouseover', event => {\n"
    "  const box = event.target.closest('svg');\n"
    "  details.textContent = `${box.firstChild.textContent}, ${box.dataset.running} running`;\n"
    "});\n"
    "boxes.addEventListener('mouseout', () => { details.textContent = hint; });\n"
    "document.addEventListener('keydown', event => {\n"
    "  if (event.key === 'Escape' && boxes.lastElementChild) zoom(boxes.lastElementChild);\n"
    "});\n"
    "]]></script>\n";

static bool box_ends_with(const struct box *box, const char *suffix)
{
    const size_t length = strlen(suffix);
    return box->length >= length && memcmp(box->name + box->length - length, suffix, length) == 0;
}

static bool is_in_label_row(const struct graph *graph)
{
    return graph->depth < (graph->printer->settings->no_thread_names ? 2U : 3U);
}

/* A box is as warm as its share of running samples. A name keeps its shade from graph to graph. */
static void print_fill(const struct graph *graph, const struct box *box)
{
    const unsigned shade =
        (unsigned)(hash_bytes(0, (struct span){(const uint8_t *)box->name, box->length}) % 30);
    const char *fixed = is_in_label_row(graph)       ? LABEL_FILL
                        : box_ends_with(box, "_[k]") ? KERNEL_FILL
                        : box_ends_with(box, "(?)")  ? GUESS_FILL
                        : *box->name == '['          ? UNNAMED_FILL
                                                     : NULL;
    struct buffer *out = &graph->printer->out;
    const uint64_t count = graph->position - box->start,
                   running = graph->running - box->running_before;
    const double share = 100.0 * (double)running / (double)max_u64(count, 1);
    if (fixed)
        buffer_format(out, "<rect width=\"100%%\" height=\"100%%\" fill=\"%s\"/>", fixed);
    else
        buffer_format(out, "<rect width=\"100%%\" height=\"100%%\" fill=\"#%02x%02xf2\"/>",
                      150 + shade, 190 + shade);
    /* A box with a colour of its own shows the share as a bar along its foot. */
    if (running)
        buffer_format(out,
                      "<rect width=\"%.1f%%\" y=\"%d\" height=\"100%%\" fill=\"#f9%02x%02x\" "
                      "style=\"stroke-width:%d\"/>",
                      share, fixed ? ROW - 4 : 0, 150 + shade, 90 + shade,
                      running == count && !fixed);
}

/* Leaves out what brackets hold, but not a receiver such as the one in "http.(*conn).serve". */
static char *without_arguments(const struct box *box)
{
    struct buffer name = {0};
    size_t depth = 0;
    for (size_t i = 0; i < box->length; i++) {
        const char c = box->name[i];
        const bool follows_name = i && !strchr(". <:", box->name[i - 1]);
        if (strchr("(<", c) && (depth || follows_name))
            depth++;
        else if (depth)
            depth -= strchr(")>", c) != NULL;
        else
            buffer_add_chars(&name, &c, 1);
    }
    return buffer_take_text(&name);
}

/* A function's own name comes last, which is the end that a narrow box cuts off. So a label has
 * only that and one qualifier. The script shows the whole name where there is room. */
static void print_label(const struct graph *graph, const struct box *box)
{
    AUTO_FREE char *name = without_arguments(box);
    const char *start = name, *last = name;
    for (const char *at = name; *at && *name != '['; at++) {
        if (*at == '/' && at[1] != '0') {
            start = last = at + 1;
        } else if (*at == '.' || text_starts_with(at, "::")) {
            start = last;
            last = at + strspn(at, ".:");
            at = last - 1;
        }
    }
    if (is_in_label_row(graph))
        escape_for_xml(&graph->printer->out, box->name, box->length);
    else
        escape_for_xml(&graph->printer->out, start, strlen(start));
}

static void close_box(struct graph *graph)
{
    struct printer *printer = graph->printer;
    const struct box *box = &graph->open[--graph->depth];
    const uint64_t count = graph->position - box->start;
    const double scale = 100.0 / (double)max_u64(graph->total, 1);
    /* An inner svg element clips the name to the box. */
    buffer_format(&printer->out,
                  "<svg x=\"%.4f%%\" y=\"%zu\" width=\"%.4f%%\" height=\"%d\" data-start=\"%" PRIu64
                  "\" data-count=\"%" PRIu64 "\" data-running=\"%" PRIu64 "\"><title>",
                  (double)box->start * scale, TOP + graph->depth * ROW, (double)count * scale, ROW,
                  box->start, count, graph->running - box->running_before);
    escape_for_xml(&printer->out, box->name, box->length);
    buffer_format(&printer->out, " (%" PRIu64 " sample%s, %.2f%%)</title>", count,
                  count == 1 ? "" : "s", (double)count * scale);
    print_fill(graph, box);
    print(printer, "<text x=\"4\" y=\"13\">");
    print_label(graph, box);
    print(printer, "</text></svg>\n");
    printer_make_room(printer);
}

static void add_stack(struct graph *graph, const struct folded_stack *stack)
{
    size_t depth = 1;
    for (const char *name = stack->line; *name; depth++) {
        const struct box box = {name, strcspn(name, ";"), graph->position, graph->running};
        const struct box *old = &graph->open[depth];
        if (depth >= graph->depth || old->length != box.length ||
            memcmp(old->name, name, box.length) != 0) {
            while (graph->depth > depth)
                close_box(graph);
            graph->open[graph->depth++] = box;
        }
        name += box.length + (name[box.length] == ';');
    }
    while (graph->depth > depth)
        close_box(graph);
    graph->position += stack->count;
    graph->running += stack->running;
}

static void print_origin(struct printer *printer)
{
    enum { HOSTS_NAMED = 3 };
    const struct snapshot *snapshot = printer->snapshot;
    print(printer, "<text id=\"origin\" x=\"4\" y=\"42\">");
    for (size_t i = 0; i < min_size(snapshot->host_count, HOSTS_NAMED); i++) {
        const struct host *host = &snapshot->hosts[i];
        const char *name = host_label(host);
        print(printer, i ? "; host " : "Host ");
        escape_for_xml(&printer->out, name, strlen(name));
        if (host->time) {
            print(printer, ", ");
            format_time(&printer->out, host->time);
        }
        if (host->sample_count > 1)
            buffer_format(&printer->out, ", %zu samples in %.1f s", host->sample_count,
                          host_sampled_seconds(host));
    }
    print(printer, snapshot->host_count > HOSTS_NAMED ? "; and others" : "");
    AUTO_FREE char *unfairness = unfairness_in_words(snapshot);
    if (unfairness)
        buffer_format(&printer->out, "<tspan id=\"bias\" x=\"4\" y=\"124\">%s</tspan>", unfairness);
    print(printer, "</text>\n");
}

static void print_legend(struct printer *printer)
{
    static const char *const keys[][2] = {
        {"running", "#f9a569"},  {"waiting", "#a5cdf2"},      {"process, thread", LABEL_FILL},
        {"kernel", KERNEL_FILL}, {"guessed (?)", GUESS_FILL}, {"no name", UNNAMED_FILL},
    };
    print(printer, "<g id=\"legend\">");
    for (size_t i = 0, x = 4; i < COUNT_OF(keys); x += 36 + 7 * strlen(keys[i++][0]))
        buffer_format(&printer->out,
                      "<rect x=\"%zu\" y=\"52\" width=\"12\" height=\"12\" fill=\"%s\"/><text "
                      "x=\"%zu\" y=\"62\">%s</text>",
                      x, keys[i][1], x + 16, keys[i][0]);
    print(printer, "</g>\n");
}

static void print_idle(struct printer *printer, uint64_t left_out, uint64_t drawn, bool all_idle)
{
    print(printer, "<text id=\"idle\" x=\"4\" y=\"84\">");
    if (left_out)
        buffer_format(&printer->out,
                      "Idle stacks are folded away: %" PRIu64 " of %" PRIu64
                      " samples (%.0f%%) only waited for work. -f folded keeps them all.",
                      left_out, left_out + drawn,
                      100.0 * (double)left_out / (double)(left_out + drawn));
    else
        print(printer, all_idle ? "Every stack is idle, so all are drawn." : "No stack is idle.");
    print(printer, "</text>\n");
}

static void print_top(struct printer *printer, size_t rows, uint64_t total, uint64_t running)
{
    buffer_format(&printer->out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n%s"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text id=\"heading\" x=\"4\" y=\"22\">ustack: %" PRIu64
                  " thread sample%s, running or waiting%s: %.0f%% running</text>\n",
                  TOP + rows * ROW + BOTTOM, style, total, total == 1 ? "" : "s",
                  printer->snapshot->cut_short ? " (partial)" : "",
                  100.0 * (double)running / (double)max_u64(total, 1));
    print_origin(printer);
    print(printer, "<text id=\"details\" x=\"4\" y=\"104\">Hover for details, click to zoom, click "
                   "\"all\" or press Escape to zoom out.</text>\n");
}

void print_flamegraph(struct printer *printer)
{
    struct folded folded = folded_collect(printer, FOLD_BUSY);
    const bool all_idle = !folded.count && folded.left_out;
    if (all_idle) {
        folded_deinit(&folded);
        folded = folded_collect(printer, FOLD_POOLS);
    }
    struct graph graph = {.printer = printer};
    size_t rows = 1;
    uint64_t running = 0;
    for (size_t i = 0; i < folded.count; i++) {
        size_t depth = 2;
        for (const char *c = folded.stacks[i].line; *c; c++)
            depth += *c == ';';
        rows = depth > rows ? depth : rows;
        graph.total += folded.stacks[i].count;
        running += folded.stacks[i].running;
    }
    print_top(printer, rows, graph.total, running);
    print_idle(printer, folded.left_out, graph.total, all_idle);
    print(printer, "<g id=\"boxes\">\n");
    graph.open = ALLOCATE(struct box, rows);
    graph.open[graph.depth++] = (struct box){"all", strlen("all"), 0, 0};
    for (size_t i = 0; i < folded.count && !printer->error; i++)
        add_stack(&graph, &folded.stacks[i]);
    while (graph.depth)
        close_box(&graph);
    print(printer, "</g>\n");
    print_legend(printer);
    print(printer, script);
    print(printer, "</svg>\n");
    free(graph.open);
    folded_deinit(&folded);
}
