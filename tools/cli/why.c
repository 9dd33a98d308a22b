/* ddbfs why, and explain_failure: the readers of a mount's .errors. */
#include <errno.h>
#include <jansson.h>
#include <time.h>
#include <unistd.h>

#include "index/base/bytes.h"
#include "tools/cli/arguments.h"
#include "tools/cli/mounts.h"
#include "tools/cli/report.h"

enum { SHOWN_BY_DEFAULT = 3, REFUSALS_KEPT = 1000, JUST_NOW = 5 /* seconds */ };

static int read_refusals(const struct mounted *mount, json_t **refusals, struct error *err) {
    AUTO_BUF path = {0};
    buf_printf(&path, "%s/.errors", mount->directory);
    *refusals = json_array();
    FILE *file = fopen(buf_text(&path), "re");
    int failure = file ? 0 : errno;
    if (file) {
        for (json_t *one; (one = json_loadf(file, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL));)
            json_array_append_new(*refusals, one);
        failure = ferror(file) ? errno : 0;
        fclose(file);
    }
    if (!failure)
        return OK;
    error_set_errno(err, failure, "cannot read %s", buf_text(&path));
    if (failure == ENOTCONN)
        error_hint(err, "Its daemon has died. Mounting it again brings it back.");
    return ERR_IO;
}

static const char *field(const json_t *refusal, const char *name) {
    const char *text = json_string_value(json_object_get(refusal, name));
    return text ? text : "";
}

static long age_of(const json_t *refusal) {
    struct tm then = {0};
    strptime(field(refusal, "time"), "%Y-%m-%dT%H:%M:%S", &then);
    long age = time(NULL) - timegm(&then);
    return age > 0 ? age : 0;
}

static bool refused_us_just_now(const json_t *refusal) {
    json_int_t pid = json_integer_value(json_object_get(refusal, "pid"));
    return (pid == getpid() || pid == gettid()) && age_of(refusal) <= JUST_NOW;
}

int explain_failure(const char *path, int errnum, struct error *err) {
    char absolute[PATH_MAX];
    struct mounted mount;
    json_auto_t *refusals = NULL;
    bool is_refusal = errnum != ENOENT && errnum != EEXIST; /* those are plain answers */
    if (is_refusal && !absolute_path(path, absolute, err) && mounted_around(absolute, &mount))
        (void)read_refusals(&mount, &refusals, err); /* the errno alone will do */

    int status = error_set_errno(err, errnum, "%s", path);
    if (errnum == ENOTCONN)
        error_hint(err, "The mount's daemon has died. Mounting it again brings it back.");
    for (size_t i = json_array_size(refusals); i-- > 0;) {
        const json_t *refusal = json_array_get(refusals, i);
        if (refused_us_just_now(refusal))
            return FAIL(err, status, "%s: %s", path, field(refusal, "message"));
    }
    return status;
}

static void print_refusal(const json_t *refusal) {
    static const struct {
        long seconds;
        const char *name;
    } units[] = {{86400, "day"}, {3600, "hour"}, {60, "minute"}, {1, "second"}};

    long age = age_of(refusal);
    size_t unit = 0;
    while (unit < COUNT_OF(units) && age < units[unit].seconds)
        unit++;
    if (unit == COUNT_OF(units)) {
        printf("Just now, ");
    } else {
        long count = age / units[unit].seconds;
        printf("%ld %s%s ago, ", count, units[unit].name, count == 1 ? "" : "s");
    }
    print_plain(stdout, field(refusal, "path"));
    printf(" was refused:\n  ");
    print_plain(stdout, field(refusal, "message"));
    printf("\n");
}

/* With no `path`: the mount of the working directory, or else the only one that there is. */
static int choose_mount(const char *path, struct mounted *mount, struct error *err) {
    char absolute[PATH_MAX];
    TRY(absolute_path(path ? path : ".", absolute, err));
    if (mounted_around(absolute, mount) || (!path && mounted_from(NULL, mount) == 1))
        return OK;
    error_set(err, ERR_NOT_FOUND, "%s is not in a ddbfs mount", absolute);
    error_hint(err, "Name one, as in 'ddbfs why mnt'. 'findmnt -t fuse.ddbfs' lists them.");
    return ERR_NOT_FOUND;
}

static int run_why(const struct arguments *arguments) {
    struct error err;
    uint64_t wanted = SHOWN_BY_DEFAULT;
    const char *last = flag_value(arguments, "last");
    if (last && parse_count("--last", last, 1, REFUSALS_KEPT, &wanted, &err))
        return report_usage(arguments, "%s", err.message);

    struct mounted mount;
    json_auto_t *refusals = NULL;
    if (choose_mount(operand(arguments, 0), &mount, &err) || read_refusals(&mount, &refusals, &err))
        return report_error(&err);
    size_t count = json_array_size(refusals);
    if (!count)
        printf("Nothing has been refused in this mount.\n");
    for (size_t i = count > wanted ? count - wanted : 0; i < count; i++)
        print_refusal(json_array_get(refusals, i));
    return EXIT_SUCCESS;
}

const struct command why_command = {
    .name = "why",
    .usage = "[-n COUNT] [PATH]",
    .summary = "Explain a mount's latest refusals, such as \"Invalid argument\"",
    .examples = "ddbfs why\nddbfs why -n 20 mnt",
    .flags =
        (const struct flag[]){
            {"last", 'n', "COUNT", "how many to show, newest last (default 3)"},
            {0},
        },
    .max_operands = 1,
    .run = run_why,
};
