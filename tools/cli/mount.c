/* ddbfs mount and ddbfs serve: one daemon, with a mount or without. */
#include "tools/cli/daemon.h"
#include "tools/cli/folders.h"
#include "tools/cli/mounts.h"

static int run_daemon(const struct arguments *arguments) {
    struct error err;
    CLEANUP(settings_free) struct settings settings = {0};
    if (settings_read(arguments, &settings, &err))
        return err.status == ERR_VALIDATION ? report_usage(arguments, "%s", err.message)
                                            : report_error(&err);
    if (settings.store[0] && require_free_store(settings.store, &err))
        return report_error(&err);
    if (settings.directory[0] && prepare_mount_point(settings.store, settings.directory, &err))
        return report_error(&err);
    return daemon_run(&settings);
}

const struct command mount_command = {
    .name = "mount",
    .usage = "[FLAG]... STORE DIR\n[FLAG]... --endpoint URL DIR\n[FLAG]... --region NAME DIR",
    .summary = "Mount a store, making it if need be, or a DynamoDB service",
    .examples = "ddbfs mount store mnt\n"
                "ddbfs mount store mnt --listen 8000\n"
                "ddbfs mount store mnt -o allow_other,uid=1000,retention=3600\n"
                "ddbfs mount --endpoint http://localhost:8000 --read-only remote",
    .flags = daemon_flags,
    .min_operands = 1,
    .max_operands = 2,
    .run = run_daemon,
};

const struct command serve_command = {
    .name = "serve",
    .usage = "[FLAG]... STORE --listen [HOST:]PORT",
    .summary = "Serve a store over DynamoDB's HTTP API, with no mount, in the foreground",
    .examples = "ddbfs serve store --listen 8000\n"
                "ddbfs serve store --listen 0.0.0.0:8000 --credentials keys.ini",
    .flags = daemon_flags + MOUNT_ONLY_FLAGS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_daemon,
};
