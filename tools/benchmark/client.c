/* Usage: client ACTION ITEMS PARTITION_SIZE [TIMES SEED]
 *
 * The benchmark's items, and the loops that an interpreter would slow. The working directory is a
 * table, or a folder that stands for one. Item N is the file pP/N.json with P = N / PARTITION_SIZE,
 * both in eight digits. ACTION is a row of `actions`. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { RANGE_ITEMS = 100, WATCH_PAUSE_MS = 5, NAME_SIZE = 128, TEXT_SIZE = 1024 };

static long items, partition_size, times, seed;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* About 500 bytes. One item in a hundred is by "Author 42". */
static size_t item_text(char text[TEXT_SIZE], long n, long edition) {
    static const char prose[] =
        "The harbour town wakes late in winter. A ferry that nobody ordered ties up at the quay, "
        "and its only passenger asks for a street that was pulled down before the war. The clerk "
        "who takes her there keeps a list of all that the town has lost, and by spring he has to "
        "choose between finishing the list and leaving with her on the morning tide.";
    return (size_t)snprintf(
        text, TEXT_SIZE,
        "{\"pk\":\"p%08ld\",\"sk\":\"%08ld\",\"author\":\"Author %02ld\",\"edition\":%ld,"
        "\"in_print\":%s,\"price\":%ld.99,\"summary\":\"%s\",\"tags\":[\"novel\",\"sea\"],"
        "\"year\":%ld}\n",
        n / partition_size, n, n * 37 % 100, edition, n % 3 ? "true" : "false", n % 60, prose,
        1900 + n % 120);
}

static void item_path(char path[NAME_SIZE], long n) {
    snprintf(path, NAME_SIZE, "p%08ld/%08ld.json", n / partition_size, n);
}

static void write_item(long n, long edition, int flags, bool sync) {
    char path[NAME_SIZE];
    char text[TEXT_SIZE];
    item_path(path, n);
    size_t size = item_text(text, n, edition);
    int file = open(path, O_WRONLY | flags, 0644);
    if (file < 0 || write(file, text, size) != (ssize_t)size || (sync && fsync(file)) ||
        close(file))
        err(1, "cannot write %s", path);
}

/* Reads a file to its end, and counts the items in it by their only closing brace. */
static void read_items(const char *path, long expected) {
    static char text[128 * 1024];
    int file = open(path, O_RDONLY);
    if (file < 0)
        err(1, "cannot open %s", path);
    long found = 0;
    ssize_t size = 0;
    while ((size = read(file, text, sizeof text)) > 0) {
        const char *end = text + size;
        for (const char *at = text; (at = memchr(at, '}', (size_t)(end - at))); at++)
            found++;
    }
    if (size < 0 || close(file))
        err(1, "cannot read %s", path);
    if (found != expected)
        errx(1, "%s holds %ld items, not %ld", path, found, expected);
}

/* ---- Steps. Each is given its number, from 0. ---- */

static void print(long n) {
    char text[TEXT_SIZE];
    fwrite(text, 1, item_text(text, n, 0), stdout);
}

static void create_item(long n, bool sync) {
    if (n % partition_size == 0) {
        char path[NAME_SIZE];
        item_path(path, n);
        *strchr(path, '/') = '\0';
        if (mkdir(path, 0755))
            err(1, "cannot make %s", path);
    }
    write_item(n, 0, O_CREAT | O_EXCL, sync);
}

static void create(long n) {
    create_item(n, false);
}

static void create_synced(long n) {
    create_item(n, true);
}

static void get(long step) {
    (void)step;
    char path[NAME_SIZE];
    item_path(path, lrand48() % items);
    read_items(path, 1);
}

/* A new edition, since writing an equal item is less work. */
static void put(long step) {
    write_item(lrand48() % items, seed * times + step + 1, O_TRUNC, false);
}

static void range(long step) {
    (void)step;
    long first = lrand48() % (items / RANGE_ITEMS) * RANGE_ITEMS;
    char path[NAME_SIZE];
    snprintf(path, sizeof path, "p%08ld/%08ld..%08ld/.items", first / partition_size, first,
             first + RANGE_ITEMS - 1);
    read_items(path, RANGE_ITEMS);
}

/* ---- Loops ---- */

static void each_item(void (*step)(long)) {
    for (long n = 0; n < items; n++)
        step(n);
}

/* Prints the mean seconds of a step. */
static void timed(void (*step)(long)) {
    double start = now();
    for (long n = 0; n < times; n++)
        step(n);
    printf("%.9f\n", (now() - start) / (double)times);
}

/* Prints the seconds of each step, until standard input ends. */
static void watched(void (*step)(long)) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    do {
        double start = now();
        step(0);
        printf("%.9f\n", now() - start);
    } while (poll(&input, 1, WATCH_PAUSE_MS) == 0);
}

static const struct action {
    const char *name;
    void (*loop)(void (*step)(long));
    void (*step)(long);
} actions[] = {
    {"print", each_item, print}, {"create", timed, create}, {"create-synced", timed, create_synced},
    {"get", timed, get},         {"put", timed, put},       {"range", timed, range},
    {"watch", watched, get},
};

int main(int count, char **words) {
    if (count != 4 && count != 6)
        errx(2, "name an action, the items, the size of a partition, and perhaps times and seed");
    items = strtol(words[2], NULL, 10);
    partition_size = strtol(words[3], NULL, 10);
    times = count == 6 ? strtol(words[4], NULL, 10) : items;
    seed = count == 6 ? strtol(words[5], NULL, 10) : 0;
    if (items < RANGE_ITEMS || partition_size < RANGE_ITEMS || times < 1)
        errx(2, "a table and a partition hold at least %d items", RANGE_ITEMS);
    srand48(seed);
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        if (strcmp(actions[i].name, words[1]) == 0) {
            actions[i].loop(actions[i].step);
            return fflush(stdout) != 0;
        }
    }
    errx(2, "there is no action %s", words[1]);
}
