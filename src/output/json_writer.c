#include "output/json_writer.h"

static void begin_value(struct json *json, const char *key)
{
    struct printer *printer = json->printer;
    if (json->needs_comma)
        print(printer, json->needs_line ? "," : ", ");
    if (json->needs_line)
        print(printer, "\n");
    json->needs_comma = true;
    json->needs_line = false;
    if (key) {
        print(printer, "\"");
        print(printer, key);
        print(printer, "\": ");
    }
}

void json_open(struct json *json, const char *key, const char *bracket)
{
    json->needs_line |= !key && *bracket == '{';
    begin_value(json, key);
    print(json->printer, bracket);
    json->needs_comma = false;
}

void json_close(struct json *json, const char *bracket)
{
    print(json->printer, bracket);
    json->needs_comma = true;
}

void json_null(struct json *json, const char *key)
{
    json_text(json, key, NULL);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    print(json->printer, value ? "true" : "false");
}

void json_number(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    print_number(json->printer, value);
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    escape_for_json(&json->printer->out, text);
}

void json_nonzero(struct json *json, const char *key, int64_t value)
{
    if (value)
        json_number(json, key, value);
    else
        json_null(json, key);
}

void json_time(struct json *json, const char *key, int64_t time)
{
    AUTO_BUFFER struct buffer text = {0};
    format_time(&text, time);
    json_text(json, key, time ? buffer_text(&text) : NULL);
}

void json_address(struct json *json, const char *key, bool known, uint64_t address)
{
    if (!known) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    print(json->printer, "\"0x");
    buffer_add_hex(&json->printer->out, address, 1);
    print(json->printer, "\"");
}
