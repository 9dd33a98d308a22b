#include "engine/remote/profile.h"

#include "engine/remote/ini.h"

const char *environment_get(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void profile_add_path(struct buf *out, const struct profile_source *source, struct slice path) {
    if (!slice_starts(path, SLICE("/")))
        buf_printf(out, "%s/", source->directory);
    buf_add_slice(out, path);
}

static int read_aws_file(const struct profile_source *source, const char *variable,
                         const char *name, struct buf *text, struct error *err) {
    AUTO_BUF path = {0};
    if (environment_get(variable))
        profile_add_path(&path, source, slice_of(environment_get(variable)));
    else if (environment_get("HOME"))
        buf_printf(&path, "%s/.aws/%s", environment_get("HOME"), name);
    int status = ini_read_file(buf_text(&path), text, err);
    return status == ERR_NOT_FOUND ? OK : status;
}

/* The config file calls a profile "profile NAME", though "default" may stand alone. */
static bool is_section_of(const struct profile *profile, struct slice section, bool config) {
    if (config && slice_starts(section, SLICE("profile ")))
        section = ini_trim(slice_after(section, strlen("profile ")));
    else if (config && strcmp(profile->name, "default") != 0)
        return false;
    return slice_equal(section, slice_of(profile->name));
}

struct slice profile_get(const struct profile *profile, const char *key) {
    for (int config = 0; config <= 1; config++) {
        struct ini ini = {.rest = buf_slice(config ? &profile->config : &profile->credentials)};
        while (ini_next(&ini))
            if (is_section_of(profile, ini.section, config) && ini.value.size &&
                (!key || ini_key_is(&ini, key)))
                return ini.value;
    }
    return (struct slice){0};
}

int profile_load(const struct profile_source *source, struct profile *profile, struct error *err) {
    const char *name = source->name ? source->name : environment_get("AWS_PROFILE");
    *profile = (struct profile){.name = name ? name : "default"};
    TRY(read_aws_file(source, "AWS_SHARED_CREDENTIALS_FILE", "credentials", &profile->credentials,
                      err));
    TRY(read_aws_file(source, "AWS_CONFIG_FILE", "config", &profile->config, err));
    if (name && !profile_get(profile, NULL).size) {
        error_set(err, ERR_ACCESS, "the AWS files have no profile \"%s\"", name);
        error_hint(err, "`aws configure list-profiles` shows those that they have.");
        return ERR_ACCESS;
    }
    return OK;
}

void profile_free(struct profile *profile) {
    buf_free(&profile->credentials);
    buf_free(&profile->config);
}
