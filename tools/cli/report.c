#include "tools/cli/report.h"

#include <stdarg.h>
#include <stdlib.h>

#include "tools/cli/arguments.h"
#include "tools/cli/help.h"

void print_plain(FILE *out, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0) /* U+0080 to U+009F */
            fprintf(out, "\\u%04x", *++at);
        else if (*at < ' ' || *at == 0x7F)
            fprintf(out, "\\u%04x", *at);
        else
            fputc(*at, out);
    }
}

void print_error(FILE *out, const struct error *err) {
    fputs("ddbfs: ", out);
    print_plain(out, err->message);
    fputc('\n', out);
    if (err->hint[0]) {
        print_plain(out, err->hint);
        fputc('\n', out);
    }
}

int report_error(const struct error *err) {
    print_error(stderr, err);
    return EXIT_FAILURE;
}

int report_usage(const struct arguments *arguments, const char *format, ...) {
    struct error err = {.status = ERR_VALIDATION};
    va_list args;
    va_start(args, format);
    vsnprintf(err.message, sizeof err.message, format, args);
    va_end(args);
    print_error(stderr, &err);
    help_print_usage(stderr, arguments->command);
    fprintf(stderr, "'ddbfs %s --help' gives the flags and examples.\n", arguments->command->name);
    return EXIT_USAGE;
}
