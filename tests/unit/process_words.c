/* How a command line is shortened. */
#include "expect.h"

#include "output/process_words.h"

/* A bar stands for the zero that ends each argument. */
static char *shortened(const char *arguments, size_t width)
{
    struct process process = {0};
    for (const char *at = arguments; *at; at++)
        buffer_add_integer(&process.command_line, *at == '|' ? 0 : (uint8_t)*at, 1);
    struct buffer out = {0};
    command_in_words(&out, &process, width);
    buffer_deinit(&process.command_line);
    return buffer_take_text(&out);
}

static void expect_command(const char *arguments, size_t width, const char *wanted)
{
    AUTO_FREE char *got = shortened(arguments, width);
    if (!EXPECT(text_equal(got, wanted)))
        fprintf(stderr, "wanted \"%s\", got \"%s\"\n", wanted, got);
}

int main(void)
{
    expect_command("", 40, "");
    expect_command("/bin/sleep|10|", 40, "/bin/sleep 10");
    expect_command("nginx: worker process    ||||", 40, "nginx: worker process");
    expect_command("/opt/a/very/long/folder/bin/ledger|--port|9000|", 40, "ledger --port 9000");
    expect_command("/usr/bin/java|-cp|a.jar:b.jar:c.jar:d.jar:e.jar|Consumer|--topic|x|", 40,
                   "java -cp ... Consumer --topic x");
    expect_command("sh|-c|0123456789012345678901234567890123456789|", 20, "sh -c ... 0123456789");
    expect_command("ééééééééééééééééééééé|", 18, "éé ... éééé");
    for (size_t width = 0; width < 60; width++) {
        AUTO_FREE char *got = shortened("/a/b|c|ééééééééé|0123456789012345678901234567|d|", width);
        EXPECT(strlen(got) <= width);
    }
    return expect_failures != 0;
}
