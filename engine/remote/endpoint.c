#include "engine/remote/endpoint.h"

#include <curl/curl.h>

enum { REGION_LIMIT = 63 };

static struct slice setting(const char *option, const char *variable, const char *other_variable,
                            const struct profile *profile, const char *key) {
    const char *value = option ? option : environment_get(variable);
    if (!value && other_variable)
        value = environment_get(other_variable);
    return value ? slice_of(value) : profile_get(profile, key);
}

static int copy(struct slice text, char **to, struct error *err) {
    *to = strndup(text.size ? text.data : "", text.size);
    return *to ? OK : FAIL_NO_MEMORY(err);
}

static int check_url(const char *url, struct error *err) {
    if (strchr(url, '@'))
        return FAIL(err, ERR_VALIDATION, "an endpoint URL must not hold a user or a password");
    CURLU *parsed = curl_url();
    bool valid = (slice_starts(slice_of(url), SLICE("http://")) ||
                  slice_starts(slice_of(url), SLICE("https://"))) &&
                 parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    if (!valid)
        return FAIL(err, ERR_VALIDATION,
                    "the endpoint \"%s\" is not a URL such as http://localhost:8000", url);
    return OK;
}

/* The REGION of https://dynamodb.REGION.amazonaws.com; empty for any other URL. */
static struct slice region_in(const char *url) {
    struct slice head = SLICE("https://dynamodb.");
    if (!slice_starts(slice_of(url), head))
        return (struct slice){0};
    struct slice region = {url + head.size, strcspn(url + head.size, "./")};
    bool aws = slice_starts(slice_of(region.data + region.size), SLICE(".amazonaws.com"));
    return aws ? region : (struct slice){0};
}

static int set_region(struct slice region, struct endpoint *endpoint, struct error *err) {
    TRY(copy(region, &endpoint->region, err));
    if (!region.size || region.size > REGION_LIMIT ||
        strspn(endpoint->region, "abcdefghijklmnopqrstuvwxyz0123456789-") != region.size)
        return FAIL(err, ERR_VALIDATION, "\"%s\" is not a region's name, such as eu-west-1",
                    endpoint->region);
    return OK;
}

static int set_aws_url(struct endpoint *endpoint, struct error *err) {
    AUTO_BUF url = {0};
    bool china = slice_starts(slice_of(endpoint->region), SLICE("cn-"));
    buf_printf(&url, "https://dynamodb.%s.amazonaws.com%s", endpoint->region, china ? ".cn" : "");
    TRY(buf_status(&url, err));
    return copy(buf_slice(&url), &endpoint->url, err);
}

/* AWS serves streams from a host of their own; other services use the one URL. */
static int set_streams_url(const char *given, struct endpoint *endpoint, struct error *err) {
    AUTO_BUF url = {0};
    if (!given && region_in(endpoint->url).size)
        buf_printf(&url, "https://streams.%s", endpoint->url + strlen("https://"));
    else
        buf_add_text(&url, given ? given : endpoint->url);
    TRY(buf_status(&url, err));
    TRY(copy(buf_slice(&url), &endpoint->streams_url, err));
    return check_url(endpoint->streams_url, err);
}

int endpoint_find(const struct remote_options *options, const struct profile_source *source,
                  struct endpoint *endpoint, struct error *err) {
    *endpoint = (struct endpoint){0};
    AUTO_PROFILE profile;
    TRY(profile_load(source, &profile, err));
    struct slice url = setting(options->endpoint, "AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL",
                               &profile, "endpoint_url");
    struct slice region =
        setting(options->region, "AWS_REGION", "AWS_DEFAULT_REGION", &profile, "region");
    if (url.data) { /* an empty --endpoint is a mistake, and must not come to mean AWS */
        TRY(copy(url, &endpoint->url, err));
        TRY(check_url(endpoint->url, err));
        if (!options->region && region_in(endpoint->url).size)
            region = region_in(endpoint->url);
        TRY(set_region(region.size ? region : SLICE("us-east-1"), endpoint, err));
    } else if (region.data) {
        TRY(set_region(region, endpoint, err));
        TRY(set_aws_url(endpoint, err));
    } else {
        return FAIL(err, ERR_VALIDATION, "no region is set: give --region NAME or --endpoint URL");
    }
    TRY(set_streams_url(environment_get("AWS_ENDPOINT_URL_DYNAMODB_STREAMS"), endpoint, err));
    struct slice bundle = setting(NULL, "AWS_CA_BUNDLE", NULL, &profile, "ca_bundle");
    if (!bundle.size)
        return OK;
    AUTO_BUF path = {0};
    profile_add_path(&path, source, bundle);
    TRY(buf_status(&path, err));
    return copy(buf_slice(&path), &endpoint->ca_bundle, err);
}

void endpoint_free(struct endpoint *endpoint) {
    free(endpoint->url);
    free(endpoint->streams_url);
    free(endpoint->region);
    free(endpoint->ca_bundle);
}
