#include "fs/fuse/signals.h"

#include <signal.h>

/* The kernel tells of a request's first signal only, so later ones are looked for this often. */
#define CHECK_INTERVAL (100 * MILLISECONDS)
#define BIT(signal) (UINT64_C(1) << ((signal) - 1))
#define IGNORED_BY_DEFAULT (BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH))

/* The signals that the thread is about to take, or 0 if it cannot be seen. */
static uint64_t pending_signals(pid_t thread) {
    char line[128];
    snprintf(line, sizeof(line), "/proc/%d/status", thread);
    FILE *status = fopen(line, "re");
    if (!status)
        return 0;
    uint64_t pending = 0;
    while (fgets(line, sizeof(line), status)) {
        struct slice field = slice_of(line);
        if (slice_starts(field, SLICE("SigPnd:")) || slice_starts(field, SLICE("ShdPnd:")))
            pending |= strtoull(strchr(line, ':') + 1, NULL, 16);
        else if (slice_starts(field, SLICE("SigBlk:")))
            pending &= ~strtoull(strchr(line, ':') + 1, NULL, 16);
    }
    fclose(status);
    return pending;
}

static void look(struct timer *timer) {
    const struct op *op = CONTAINER_OF(timer, struct signal_watch, timer)->op;
    uint64_t pending = pending_signals(op->pid);
    if (pending && !(pending & ~IGNORED_BY_DEFAULT))
        timer_start(timer, clock_steady() + CHECK_INTERVAL);
    else
        task_interrupt(op->task);
}

static void on_interrupt(fuse_req_t fuse, void *context) {
    (void)fuse;
    struct signal_watch *watch = context;
    timer_start(&watch->timer, clock_steady() + CHECK_INTERVAL);
}

void signal_watch_start(struct signal_watch *watch, fuse_req_t fuse, const struct op *op) {
    *watch = (struct signal_watch){.timer.expired = look, .op = op};
    fuse_req_interrupt_func(fuse, on_interrupt, watch);
}

void signal_watch_stop(struct signal_watch *watch) {
    timer_stop(&watch->timer);
}
