/* Reads the options that are needed before Go starts. The syntax is that of interposer/options,
 * whose tests hold this file to it. What that package would refuse gives any answer. */
#include "hsasan.h"

/* The start of a key or a value, in lower case. It is longer than any that matters here. */
struct word {
    char text[24];
    size_t length;
};

static void add(struct word *word, char c)
{
    if (word->length < sizeof word->text - 1)
        word->text[word->length++] = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool is(const struct word *word, const char *text)
{
    size_t same = 0;
    while (text[same] && text[same] == word->text[same])
        same++;
    return !text[same] && same == word->length;
}

static bool is_blank(char c) { return c == ' ' || c == '\t'; }
static bool is_separator(char c) { return is_blank(c) || c == ':' || c == ',' || c == '\r' || c == '\n'; }
static bool is_quote(char c) { return c == '"' || c == '\''; }

static const char *after_blanks(const char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

static const char *read_key(const char *text, struct word *key)
{
    while (*text == '-')
        text++;
    while (*text && *text != '=' && !is_separator(*text))
        add(key, *text == '-' ? '_' : *text), text++;
    return text;
}

static const char *read_value(const char *text, struct word *value)
{
    if (!is_quote(*text))
        while (*text && !is_separator(*text))
            add(value, *text++);
    while (is_quote(*text)) {
        char quote = *text++;
        while (*text && *text != quote)
            add(value, *text++);
        text += *text != 0;
    }
    return text;
}

static bool toggle(const char *text, const char *name, bool on)
{
    if (text && text[0] == '\xef' && text[1] == '\xbb' && text[2] == '\xbf') /* a byte order mark */
        text += 3;
    while (text && *text) {
        struct word key = {0}, value = {0};
        while (is_separator(*text))
            text++;
        text = read_key(text, &key);
        /* "key = value" is one setting, but "log_path= checks=0" is two. */
        if (*after_blanks(text) == '=')
            text = read_value(*text == '=' ? text + 1 : after_blanks(after_blanks(text) + 1), &value);
        if (is(&key, name))
            on = !is(&value, "0") && !is(&value, "false") && !is(&value, "no") && !is(&value, "off");
    }
    return on;
}

bool hsasan_checks_option(const char *text) { return toggle(text, "checks", true); }

bool hsasan_host_buffers_option(const char *text)
{
    return toggle(text, "check_host_buffers", toggle(text, "thorough", false)) && hsasan_checks_option(text);
}
