#include "output/process_words.h"

#define GAP " ... "

enum { COMMAND_WIDTH = 80 };

/* A program that sets its own title pads it with zeros or spaces, so runs of them become one. */
static char *join_arguments(const struct process *process)
{
    struct buffer line = {0};
    bool is_between = false;
    for (size_t i = 0; i < process->command_line.size; i++) {
        const uint8_t *byte = &process->command_line.data[i];
        const bool is_blank = !*byte || *byte == ' ';
        if (!is_blank && is_between && line.size)
            buffer_add_text(&line, " ");
        if (!is_blank)
            buffer_add(&line, byte, 1);
        is_between = is_blank;
    }
    return buffer_take_text(&line);
}

static const char *without_folder(const char *line)
{
    const char *slash = memrchr(line, '/', strcspn(line, " "));
    return slash ? slash + 1 : line;
}

static bool continues_character(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

/* Returns how many of the first `most` bytes to keep, so that they end with a word if they can. */
static size_t head_length(const char *line, size_t most)
{
    const char *space = memrchr(line, ' ', most + 1);
    while (most && continues_character(line[most]))
        most--;
    return space ? (size_t)(space - line) : most;
}

/* Returns the first word that begins at `earliest` or later, or else the first character. */
static const char *tail_start(const char *earliest)
{
    const char *space = strchr(earliest - 1, ' ');
    while (continues_character(*earliest))
        earliest++;
    return space ? space + 1 : earliest;
}

void command_in_words(struct buffer *out, const struct process *process, size_t width)
{
    AUTO_FREE char *whole = join_arguments(process);
    const char *line = strlen(whole) > width ? without_folder(whole) : whole;
    const size_t length = strlen(line), room = width - min_size(strlen(GAP), width);
    if (length <= width) {
        buffer_add_text(out, line);
        return;
    }
    const size_t head = head_length(line, room * 2 / 5);
    buffer_add_chars(out, line, head);
    buffer_add_chars(out, GAP, width - room);
    buffer_add_text(out, tail_start(line + length - (room - head)));
}

void process_in_words(struct buffer *out, const struct snapshot *snapshot,
                      const struct process *process)
{
    AUTO_BUFFER struct buffer command = {0};
    command_in_words(&command, process, COMMAND_WIDTH);
    buffer_format(out, "process %d \"%s\"", process->pid, process->name);
    if (command.size && !text_equal(buffer_text(&command), process->name))
        buffer_format(out, " (%s)", buffer_text(&command));
    const char *host = snapshot->hosts[process->host].name;
    if (snapshot->host_count > 1 && host)
        buffer_format(out, " on %s", host);
}
