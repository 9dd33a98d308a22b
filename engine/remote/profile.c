#include "engine/remote/profile.h"

#include "engine/remote/ini.h"

const char *environment_get(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int read_aws_file(const char *variable, const char *name, struct buf *text,
                         struct error *err) {
    AUTO_BUF path = {0};
    if (environment_get(variable))
        buf_add_text(&path, environment_get(variable));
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

/* With `key` NULL, finds any setting. */
static struct slice find(const struct profile *profile, const char *key) {
    for (int config = 0; config <= 1; config++) {
        struct ini ini = {.rest = buf_slice(config ? &profile->config : &profile->credentials)};
        while (ini_next(&ini))
            if (is_section_of(profile, ini.section, config) && ini.value.size &&
                (!key || ini_key_is(&ini, key)))
                return ini.value;
    }
    return (struct slice){0};
}

struct slice profile_get(const struct profile *profile, const char *key) {
    return find(profile, key);
}

int profile_load(const char *name, struct profile *profile, struct error *err) {
    name = name ? name : environment_get("AWS_PROFILE");
    *profile = (struct profile){.name = name ? name : "default"};
    TRY(read_aws_file("AWS_SHARED_CREDENTIALS_FILE", "credentials", &profile->credentials, err));
    TRY(read_aws_file("AWS_CONFIG_FILE", "config", &profile->config, err));
    if (name && !find(profile, NULL).size) {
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
