#include "tools/command/command.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

#include "index/base/bytes.h"
#include "tools/command/suggest.h"

/* getopt_long gives OPERAND for an operand, and LONG_FLAG + its position for a long flag. */
enum { FLAG_LIMIT = 32, OPERAND = 1, LONG_FLAG = 256, HELP_COLUMN = 28 };

struct arguments {
    const struct command *command;
    struct given_flag {
        const struct flag *flag;
        const char *value;
        bool implied; /* by its place after the same flag */
    } *flags;
    const char **operands;
    int flag_count, operand_count;
};

const struct flag help_flag = {"help", 'h', NULL, "show this help"};

static void print_usage(FILE *out, const struct command *command) {
    const char *lead = "Usage:";
    for (struct slice rest = slice_of(command->usage); rest.size; lead = "") {
        struct slice form = slice_take_until(&rest, '\n');
        fprintf(out, "%6s ddbfs %s %.*s\n", lead, command->name, SLICE_ARG(form));
    }
}

static void print_flag(const struct flag *flag) {
    int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
    width += printf("--%s", flag->name);
    if (flag->argument)
        width += printf(" %s", flag->argument);
    printf("%*s  %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", flag->help);
}

void command_print_help(const struct command *command) {
    print_usage(stdout, command);
    printf("\n%s\n\nFlags:\n", command->summary);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_flag(flag);
    print_flag(&help_flag);
    printf("\nExamples:\n");
    for (struct slice rest = slice_of(command->examples); rest.size;) {
        struct slice example = slice_take_until(&rest, '\n');
        printf("  %.*s\n", SLICE_ARG(example));
    }
}

int report_usage(const struct arguments *arguments, const char *format, ...) {
    struct error err = {.status = ERR_VALIDATION};
    va_list args;
    va_start(args, format);
    vsnprintf(err.message, sizeof err.message, format, args);
    va_end(args);
    print_error(stderr, &err);
    print_usage(stderr, arguments->command);
    fprintf(stderr, "'ddbfs %s --help' gives the flags and examples.\n", arguments->command->name);
    return EXIT_USAGE;
}

struct grammar {
    const struct flag *flags[FLAG_LIMIT];
    int count;
    struct option options[FLAG_LIMIT + 1];
    char letters[2 * FLAG_LIMIT + 3];
};

static void grammar_add(struct grammar *grammar, const struct flag *flag) {
    assert(grammar->count < FLAG_LIMIT);
    int takes = flag->argument ? required_argument : no_argument;
    grammar->options[grammar->count] =
        (struct option){flag->name, takes, NULL, LONG_FLAG + grammar->count};
    grammar->flags[grammar->count++] = flag;
    char *end = strchr(grammar->letters, '\0');
    end[0] = flag->letter;
    end[1] = flag->letter && flag->argument ? ':' : '\0';
}

static const struct flag *grammar_flag(const struct grammar *grammar, int code) {
    for (int i = 0; code && i < grammar->count; i++)
        if (code == LONG_FLAG + i || code == grammar->flags[i]->letter)
            return grammar->flags[i];
    return NULL;
}

static int refuse_flag(const struct arguments *arguments, const struct grammar *grammar,
                       const char *word) {
    const struct flag *flag = grammar_flag(grammar, optopt);
    if (flag && flag->argument)
        return report_usage(arguments, "--%s needs its %s", flag->name, flag->argument);
    if (flag)
        return report_usage(arguments, "--%s takes no value", flag->name);
    if (optopt)
        return report_usage(arguments,
                            "unknown flag -%c; put -- before an operand that starts "
                            "with a dash",
                            optopt > ' ' && optopt < 0x7F ? optopt : '?');

    struct suggestion near = {.typed = {word + 2, strcspn(word + 2, "=")}};
    for (int i = 0; i < grammar->count; i++)
        suggestion_offer(&near, grammar->flags[i]->name);
    if (near.best)
        return report_usage(arguments, "unknown flag --%.*s; did you mean --%s?",
                            SLICE_ARG(near.typed), near.best);
    return report_usage(arguments, "unknown flag --%.*s", SLICE_ARG(near.typed));
}

static bool takes_list(const struct flag *flag) {
    return flag->argument && slice_ends(slice_of(flag->argument), SLICE("..."));
}

static int parse(struct arguments *arguments, int count, char **words) {
    struct grammar grammar = {.letters = "-"}; /* flags may follow operands */
    for (const struct flag *flag = arguments->command->flags; flag && flag->name; flag++)
        grammar_add(&grammar, flag);
    grammar_add(&grammar, &help_flag);

    opterr = 0;
    const struct flag *list = NULL; /* the flag that takes the next operand */
    for (int code;
         (code = getopt_long(count, words, grammar.letters, grammar.options, NULL)) >= 0;) {
        const struct flag *flag = grammar_flag(&grammar, code);
        if (code != OPERAND)
            list = flag && takes_list(flag) ? flag : NULL;
        if (code == OPERAND && list)
            arguments->flags[arguments->flag_count++] = (struct given_flag){list, optarg, true};
        else if (code == OPERAND)
            arguments->operands[arguments->operand_count++] = optarg;
        else if (flag)
            arguments->flags[arguments->flag_count++] =
                (struct given_flag){flag, flag->argument ? optarg : "", false};
        else
            return refuse_flag(arguments, &grammar, words[optind - 1]);
    }
    while (optind < count)
        arguments->operands[arguments->operand_count++] = words[optind++];
    return EXIT_SUCCESS;
}

int command_run(const struct command *command, int count, char **words) {
    size_t most_flags = 1; /* each letter of a word may be one */
    for (int i = 0; i < count; i++)
        most_flags += strlen(words[i]) + 1;
    AUTO_FREE struct given_flag *flags = calloc(most_flags, sizeof(*flags));
    AUTO_FREE const char **operands = calloc(count + 1, sizeof(*operands));
    if (!flags || !operands)
        return report_error(&(struct error){ERR_NO_MEMORY, "out of memory", ""});

    struct arguments arguments = {.command = command, .flags = flags, .operands = operands};
    TRY(parse(&arguments, count, words));
    if (flag_value(&arguments, help_flag.name)) {
        command_print_help(command);
        return EXIT_SUCCESS;
    }
    if (arguments.operand_count < command->min_operands)
        return report_usage(&arguments, "an operand is missing");
    if (command->max_operands >= 0 && arguments.operand_count > command->max_operands)
        return report_usage(&arguments, "extra operand '%s'", operands[command->max_operands]);
    return command->run(&arguments);
}

const struct command *command_of(const struct arguments *arguments) {
    return arguments->command;
}

int operand_count(const struct arguments *arguments) {
    return arguments->operand_count;
}

const char *operand(const struct arguments *arguments, int position) {
    return position < arguments->operand_count ? arguments->operands[position] : NULL;
}

const char *flag_value(const struct arguments *arguments, const char *name) {
    for (int i = arguments->flag_count - 1; i >= 0; i--)
        if (strcmp(arguments->flags[i].flag->name, name) == 0)
            return arguments->flags[i].value;
    return NULL;
}

const char *flag_value_at(const struct arguments *arguments, const char *name, int position) {
    for (int i = 0; i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].flag->name, name) == 0 && position-- == 0)
            return arguments->flags[i].value;
    return NULL;
}

int flag_each_group(const struct arguments *arguments, const char *name,
                    int (*visit)(void *context, const struct arguments *group, struct error *err),
                    void *context, struct error *err) {
    struct arguments group = {.command = arguments->command, .flags = arguments->flags};
    bool begun = false;
    for (int i = 0; i < arguments->flag_count; i++, group.flag_count++) {
        struct given_flag *given = &arguments->flags[i];
        if (given->implied || strcmp(given->flag->name, name) != 0)
            continue;
        if (begun) {
            TRY(visit(context, &group, err));
            group = (struct arguments){.command = arguments->command, .flags = given};
        }
        begun = true;
    }
    return begun ? visit(context, &group, err) : OK;
}

int parse_jsonl_format(const char *text, bool *jsonl, struct error *err) {
    *jsonl = text && strcmp(text, "jsonl") == 0;
    if (text && !*jsonl && strcmp(text, "text") != 0)
        return FAIL(err, ERR_VALIDATION, "--format takes text or jsonl, not '%s'", text);
    return OK;
}

int parse_count(const char *name, const char *text, uint64_t least, uint64_t most, uint64_t *count,
                struct error *err) {
    errno = 0;
    *count = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || errno || *count < least || *count > most)
        return FAIL(err, ERR_VALIDATION,
                    "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name,
                    least, most, text);
    return OK;
}

int spawn(char *const words[], const int streams[3], pid_t *pid) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    for (int fd = 0; fd < 3 && !failure; fd++)
        failure = posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    if (!failure)
        failure = posix_spawnp(pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}
