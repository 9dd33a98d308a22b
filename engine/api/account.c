/* What tools ask about the service itself before they use it. */
#include "engine/api/operations.h"

/* ddbfs has no quotas, so these are DynamoDB's defaults. */
static int describe_limits(struct call *call, struct error *err) {
    (void)err;
    reply_count(call->out, "AccountMaxReadCapacityUnits", 80000);
    reply_count(call->out, "AccountMaxWriteCapacityUnits", 80000);
    reply_count(call->out, "TableMaxReadCapacityUnits", 40000);
    reply_count(call->out, "TableMaxWriteCapacityUnits", 40000);
    return OK;
}

static int describe_endpoints(struct call *call, struct error *err) {
    (void)err;
    buf_add_text(call->out, "\"Endpoints\":[{\"CachePeriodInMinutes\":1440,\"Address\":");
    text_add_string(call->out, call->client.host.size ? call->client.host : SLICE("localhost"));
    buf_add_text(call->out, "}]");
    return OK;
}

/* Provisioning tools ask this of every table that they read. */
static int describe_continuous_backups(struct call *call, struct error *err) {
    AUTO_TABLE *table = NULL;
    int status = call_named_table(call, &table, err);
    if (status == ERR_NOT_FOUND)
        call->exception = "TableNotFoundException";
    TRY(status);
    reply_json(call->out, "ContinuousBackupsDescription",
               json_pack("{ss s{ss}}", "ContinuousBackupsStatus", "ENABLED",
                         "PointInTimeRecoveryDescription", "PointInTimeRecoveryStatus",
                         "DISABLED"));
    return OK;
}

const struct operation account_operations[] = {
    {
        .name = "DescribeLimits",
        .run = describe_limits,
    },
    {
        .name = "DescribeEndpoints",
        .run = describe_endpoints,
    },
    {
        .name = "DescribeContinuousBackups",
        .fields = FIELDS(TABLE_NAME_FIELD),
        .run = describe_continuous_backups,
    },
    {0},
};
