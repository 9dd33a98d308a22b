/* Tasks, timers, watches and offloaded work. */
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "index/task/task.h"
#include "tests/unit/check.h"

struct crowd {
    struct waiters gate, all_done;
    int started, finished;
    struct task *last;
    enum wake wake;
    sem_t meeting;
};

static void finish(struct crowd *crowd) {
    if (++crowd->finished == crowd->started)
        task_wake(&crowd->all_done);
}

static void wait_at_gate(void *context) {
    struct crowd *crowd = context;
    int turn = crowd->started++;
    crowd->last = task_current();
    crowd->wake = task_wait(&crowd->gate, NEVER, true);
    CHECK(crowd->finished == turn);
    finish(crowd);
}

static void test_waiters_wake_in_order_and_tasks_are_limited(void) {
    struct error err;
    struct crowd crowd = {0};
    for (int i = 1; i < TASK_LIMIT; i++)
        CHECK_OK(task_start(wait_at_gate, &crowd, &err));
    CHECK(task_start(wait_at_gate, &crowd, &err) == ERR_LIMIT);
    task_wake(&crowd.gate);
    CHECK(crowd.finished == 0);
    task_wait(&crowd.all_done, NEVER, false);
    CHECK(crowd.finished == TASK_LIMIT - 1 && crowd.wake == WAKE_SIGNALED);
}

static void test_waits_end_on_interrupt_or_deadline(void) {
    struct error err;
    struct crowd crowd = {0};
    CHECK_OK(task_start(wait_at_gate, &crowd, &err));
    task_interrupt(crowd.last);
    task_wait(&crowd.all_done, NEVER, false);
    CHECK(crowd.wake == WAKE_INTERRUPTED);
    int64_t deadline = clock_steady() + MILLISECONDS;
    CHECK(task_wait(&crowd.gate, deadline, true) == WAKE_DEADLINE);
    CHECK(clock_steady() >= deadline && list_empty(&crowd.gate.tasks));
}

struct alarm {
    struct timer timer;
    struct crowd *crowd;
    int64_t *latest;
};

static void ring(struct timer *timer) {
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);
    CHECK(!task_current() && timer->deadline >= *alarm->latest);
    *alarm->latest = timer->deadline;
    finish(alarm->crowd);
}

static void test_timers_expire_in_order_unless_stopped(void) {
    static struct alarm alarms[5000];
    struct crowd crowd = {0};
    int64_t latest = 0;
    unsigned seed = 1;
    for (size_t i = 0; i < COUNT_OF(alarms); i++)
        alarms[i] = (struct alarm){{.expired = ring}, &crowd, &latest};
    for (int step = 0; step < 50000; step++) {
        struct timer *timer = &alarms[rand_r(&seed) % COUNT_OF(alarms)].timer;
        if (step % 3)
            timer_start(timer, 1 + rand_r(&seed) % 100000);
        else
            timer_stop(timer);
    }
    for (size_t i = 0; i < COUNT_OF(alarms); i++)
        crowd.started += alarms[i].timer.started;
    task_wait(&crowd.all_done, NEVER, false);
    task_yield();
    CHECK(crowd.finished == crowd.started);
}

struct rival {
    struct watch watch;
    struct rival *other;
    int calls;
};

static void stop_both(struct watch *watch, uint32_t events) {
    struct rival *rival = CONTAINER_OF(watch, struct rival, watch);
    CHECK(events == EPOLLIN);
    rival->calls++;
    watch_stop(watch);
    watch_stop(&rival->other->watch);
}

static void test_a_yield_serves_watches_but_not_stopped_ones(void) {
    struct error err;
    struct rival rivals[2];
    for (int i = 0; i < 2; i++) {
        rivals[i] = (struct rival){{.fd = eventfd(1, 0), .ready = stop_both}, &rivals[!i], 0};
        CHECK_OK(watch_start(&rivals[i].watch, EPOLLIN, &err));
    }
    task_yield();
    CHECK(rivals[0].calls + rivals[1].calls == 1);
    close(rivals[0].watch.fd);
    close(rivals[1].watch.fd);
}

struct reader {
    struct watch watch;
    int calls;
};

static void expect_more(struct watch *watch, uint32_t events) {
    CHECK(events == EPOLLIN);
    CONTAINER_OF(watch, struct reader, watch)->calls++;
    watch_expect_more(watch);
}

static void test_a_watch_that_expects_more_starves_no_other_and_can_be_stopped(void) {
    struct error err;
    struct reader readers[2];
    for (int i = 0; i < 2; i++) {
        readers[i] = (struct reader){{.fd = eventfd(1, 0), .ready = expect_more}, 0};
        CHECK_OK(watch_start(&readers[i].watch, EPOLLIN, &err));
        while (!readers[i].calls)
            task_yield();
    }
    int calls = readers[0].calls + readers[1].calls;
    for (int i = 0; i < 2; i++) {
        watch_stop(&readers[i].watch);
        close(readers[i].watch.fd);
    }
    task_yield();
    CHECK(readers[0].calls + readers[1].calls == calls);
}

static void block_until_met(void *context) {
    struct crowd *crowd = context;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(sigismember(&blocked, SIGTERM));
    sem_wait(&crowd->meeting);
}

static void offload_blocking_work(void *context) {
    struct error err;
    CHECK_OK(task_offload(block_until_met, context, &err));
    finish(context);
}

static void meet_all(void *context) {
    struct crowd *crowd = context;
    for (int i = 1; i < crowd->started; i++)
        sem_post(&crowd->meeting);
}

static void test_offloaded_work_does_not_queue(void) {
    struct error err;
    struct crowd crowd = {.started = 21};
    sem_init(&crowd.meeting, 0, 0);
    for (int i = 1; i < crowd.started; i++)
        CHECK_OK(task_start(offload_blocking_work, &crowd, &err));
    CHECK_OK(task_offload(meet_all, &crowd, &err));
    if (++crowd.finished < crowd.started)
        task_wait(&crowd.all_done, NEVER, false);
    CHECK(crowd.finished == crowd.started);
}

static void test_waiting_in_a_no_wait_scope_aborts(void) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        close(STDERR_FILENO);
        no_wait_begin();
        task_yield();
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static void test_a_task_started_in_a_no_wait_scope_may_wait(void) {
    struct error err;
    struct crowd crowd = {0};
    CHECK(WITHOUT_WAITING(task_start(wait_at_gate, &crowd, &err) == OK));
    task_wake(&crowd.gate);
    task_wait(&crowd.all_done, NEVER, false);
    CHECK(crowd.finished == 1);
}

static int run_tests(void *context, struct error *err) {
    (void)context;
    test_waiters_wake_in_order_and_tasks_are_limited();
    test_waits_end_on_interrupt_or_deadline();
    test_timers_expire_in_order_unless_stopped();
    test_a_yield_serves_watches_but_not_stopped_ones();
    test_a_watch_that_expects_more_starves_no_other_and_can_be_stopped();
    test_offloaded_work_does_not_queue();
    test_waiting_in_a_no_wait_scope_aborts();
    test_a_task_started_in_a_no_wait_scope_may_wait();
    task_interrupt(task_current());
    return task_sleep(NEVER, err);
}

int main(void) {
    struct error err;
    for (int round = 0; round < 2; round++)
        CHECK(task_main(run_tests, NULL, &err) == ERR_INTERRUPTED);
    return 0;
}
