#include "tools/client/refusals.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "engine/json/dom.h"
#include "index/base/bytes.h"

enum { JUST_NOW = 5 /* seconds */ };

int refusals_read(const struct mounted *mount, json_t **refusals, struct error *err) {
    AUTO_BUF path = {0};
    struct mounted whole = *mount;
    mounted_widen(&whole);
    *refusals = json_array();
    if (whole.root[0])
        return fail_bind_mount(mount->directory, err);
    buf_printf(&path, "%s/.errors", whole.directory);
    FILE *file = fopen(buf_text(&path), "re");
    int failure = file ? 0 : errno;
    if (file) {
        AUTO_FREE char *line = NULL;
        for (size_t room = 0; getline(&line, &room, file) > 0;)
            json_array_append_new(*refusals, dom_of(slice_of(line)));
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

const char *refusal_field(const json_t *refusal, const char *name) {
    const char *text = json_string_value(json_object_get(refusal, name));
    return text ? text : "";
}

long refusal_age(const json_t *refusal) {
    struct tm then = {0};
    strptime(refusal_field(refusal, "time"), "%Y-%m-%dT%H:%M:%S", &then);
    long age = time(NULL) - timegm(&then);
    return age > 0 ? age : 0;
}

static bool refused_us_just_now(const json_t *refusal) {
    json_int_t pid = json_integer_value(json_object_get(refusal, "pid"));
    return (pid == getpid() || pid == gettid()) && refusal_age(refusal) <= JUST_NOW;
}

int explain_failure(const char *path, int errnum, struct error *err) {
    char absolute[PATH_MAX];
    struct mounted mount;
    json_auto_t *refusals = NULL;
    bool is_refusal = errnum != ENOENT && errnum != EEXIST; /* those are plain answers */
    if (is_refusal && !absolute_path(path, absolute, err) && mounted_around(absolute, &mount)) {
        if (errnum == EROFS && mount.read_only) /* the kernel has refused, so there is no line */
            return FAIL(err, ERR_READ_ONLY, "%s is mounted read-only", mount.directory);
        (void)refusals_read(&mount, &refusals, err); /* the errno alone will do */
    }

    int status = error_set_errno(err, errnum, "%s", path);
    if (errnum == ENOTCONN)
        error_hint(err, "The mount's daemon has died. Mounting it again brings it back.");
    for (size_t i = json_array_size(refusals); i-- > 0;) {
        const json_t *refusal = json_array_get(refusals, i);
        if (refused_us_just_now(refusal))
            return FAIL(err, status, "%s: %s", path, refusal_field(refusal, "message"));
    }
    return status;
}
