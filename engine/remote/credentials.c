#include "engine/remote/credentials.h"

#include <time.h>

#include "engine/remote/process.h"
#include "engine/table/json.h"

/* Anything shorter is a stand-in such as "local", and hiding it would garble messages. */
enum { SHORTEST_SECRET = 8 };

static void forget(char *secret) {
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void credentials_free(struct credentials *credentials) {
    forget(credentials->id);
    forget(credentials->secret);
    forget(credentials->token);
    *credentials = (struct credentials){0};
}

void credentials_redact(const struct credentials *credentials, struct slice text, struct buf *out) {
    const char *const secrets[] = {credentials->token, credentials->secret, credentials->id};
    while (text.size) {
        size_t hidden = 0;
        for (size_t i = 0; i < COUNT_OF(secrets) && !hidden; i++)
            if (secrets[i] && secrets[i][0] == text.data[0] &&
                strlen(secrets[i]) >= SHORTEST_SECRET && slice_starts(text, slice_of(secrets[i])))
                hidden = strlen(secrets[i]);
        buf_add_slice(out, hidden ? SLICE("[hidden]") : (struct slice){text.data, 1});
        text = slice_after(text, hidden ? hidden : 1);
    }
}

/* They go into headers. */
static bool printable(struct slice text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~')
            return false;
    return true;
}

static int take(struct credentials *credentials, const char *source, struct slice id,
                struct slice secret, struct slice token, struct error *err) {
    if (!id.size || !secret.size)
        return FAIL(err, ERR_ACCESS, "%s has no %s", source,
                    id.size ? "secret access key" : "access key id");
    if (!printable(id) || !printable(secret) || !printable(token))
        return FAIL(err, ERR_ACCESS,
                    "a credential in %s holds a space, a line end or another odd character",
                    source);
    credentials->id = strndup(id.data, id.size);
    credentials->secret = strndup(secret.data, secret.size);
    credentials->token = token.size ? strndup(token.data, token.size) : NULL;
    credentials->expires = NEVER;
    if (!credentials->id || !credentials->secret || (token.size && !credentials->token))
        return FAIL_NO_MEMORY(err);
    return OK;
}

static struct slice variable(const char *name) {
    const char *value = environment_get(name);
    return slice_of(value ? value : "");
}

/* ISO 8601, as in 2030-01-02T03:04:05.678+00:00. */
static int read_expiration(const char *text, int64_t *time, struct error *err) {
    struct tm parts = {0};
    struct tm zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest)
        rest += strspn(rest, ".0123456789");
    if (!rest || (*rest && !strptime(rest, "%z", &zone)))
        return FAIL(err, ERR_ACCESS, "the Expiration from credential_process is not ISO 8601");
    int64_t seconds = timegm(&parts) - zone.tm_gmtoff;
    *time = seconds < 0 ? 0 : seconds < NEVER / SECONDS ? seconds * SECONDS : NEVER;
    return OK;
}

static int from_process(struct slice command, const char *directory,
                        struct credentials *credentials, struct error *err) {
    AUTO_BUF output = {0};
    int status = process_output(command, directory, &output, err);
    if (status) {
        error_set(err, ERR_ACCESS, "credential_process failed: %s", err->message);
        error_hint(err, "Run it yourself to see why; for SSO, run `aws sso login`.");
        return ERR_ACCESS;
    }
    AUTO_JSON *json = json_loads(buf_text(&output), 0, NULL);
    if (json_integer_value(json_object_get(json, "Version")) != 1)
        return FAIL(err, ERR_ACCESS, "credential_process did not print JSON with \"Version\": 1");
    TRY(take(credentials, "the output of credential_process",
             json_slice(json_object_get(json, "AccessKeyId")),
             json_slice(json_object_get(json, "SecretAccessKey")),
             json_slice(json_object_get(json, "SessionToken")), err));
    const char *expiration = json_string_value(json_object_get(json, "Expiration"));
    return expiration ? read_expiration(expiration, &credentials->expires, err) : OK;
}

static int from_profile(const struct profile_source *source, struct credentials *credentials,
                        struct error *err) {
    AUTO_PROFILE profile;
    TRY(profile_load(source, &profile, err));
    /* Such a profile's own keys, if it has any, are not the identity that it stands for. */
    bool indirect =
        profile_get(&profile, "role_arn").size || profile_get(&profile, "sso_account_id").size;
    struct slice id = profile_get(&profile, "aws_access_key_id");
    if (id.size && !indirect)
        return take(credentials, "the profile", id, profile_get(&profile, "aws_secret_access_key"),
                    profile_get(&profile, "aws_session_token"), err);
    struct slice command = profile_get(&profile, "credential_process");
    if (command.size)
        return from_process(command, source->directory, credentials, err);
    error_set(err, ERR_ACCESS, "no AWS credentials in the environment or in profile \"%s\"",
              profile.name);
    if (indirect)
        error_hint(err,
                   "For a role or SSO, use another profile that has `credential_process = aws "
                   "configure export-credentials --format process --profile %s`.",
                   profile.name);
    else
        error_hint(err, "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give --profile.");
    return ERR_ACCESS;
}

int credentials_load(const struct profile_source *profile, struct credentials *credentials,
                     struct error *err) {
    CLEANUP(credentials_free) struct credentials loaded = {0};
    struct slice id = variable("AWS_ACCESS_KEY_ID");
    if (!profile->name && id.size)
        TRY(take(&loaded, "the environment", id, variable("AWS_SECRET_ACCESS_KEY"),
                 variable("AWS_SESSION_TOKEN"), err));
    else
        TRY(from_profile(profile, &loaded, err));
    struct credentials replaced = *credentials;
    *credentials = loaded;
    loaded = replaced;
    return OK;
}
