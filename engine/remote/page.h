/* Pages of Query and Scan results, and a cache of the latest. The kernel reads a directory a few
 * dozen entries at a time, and each of those reads would otherwise be a request. */
#pragma once

#include "engine/value/value.h"
#include "index/base/list.h"

/* Counted, and never changed once it is in the cache. */
struct page {
    unsigned references;
    struct link link;
    uint64_t table, generation;
    int64_t fetched;     /* clock_steady(), before the request was sent */
    struct buf question; /* the request, without its start and its limit */
    struct buf start;    /* the body of the key that it follows; empty at the beginning */
    struct buf rows;     /* a list's body: each row's key, then its item */
    struct buf next;     /* the `start` of the next page; empty at the end */
    uint64_t count, scanned;
};

struct page *page_new(void);           /* NULL without memory */
void page_release(struct page **page); /* for CLEANUP; accepts NULL */
#define AUTO_PAGE CLEANUP(page_release) struct page

/* Takes a row off the front of a page's `rows`. */
bool page_take_row(struct slice *rows, struct value *key, struct value *item);

/* All zero is empty. */
struct page_cache {
    struct link pages; /* the oldest first */
    size_t count, bytes;
};

/* Takes a reference of its own, and drops the oldest pages if the cache is full. */
void page_cache_add(struct page_cache *cache, struct page *page);
void page_cache_free(struct page_cache *cache);

struct page_search {
    uint64_t table, generation;
    struct slice question;
    struct slice after; /* a key's body, or empty */
    /* How old a page may be that starts after that key, and one that has it among its rows. */
    int64_t start_age, row_age;
    bool any_start; /* the page holds the whole answer, so `after` does not matter */
};

/* A new reference to the latest page that fits, or NULL. `rest` receives its rows past `after`. */
struct page *page_cache_find(struct page_cache *cache, const struct page_search *search,
                             struct slice *rest);
