/* A fiber is entered once with setcontext and from then on with siglongjmp, because swapcontext
 * makes a system call to save the signal mask. The fortified siglongjmp refuses to change stacks.
 */
#undef _FORTIFY_SOURCE

#include "index/task/fiber.h"

#include <assert.h>
#include <sys/mman.h>
#include <ucontext.h>

/* AddressSanitizer must be told of each switch. These are NULL unless it is linked in. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **, const void *, size_t);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *, const void **, size_t *);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *, size_t);

/* To find uses after return, it would give each fiber a second stack of some 11 MB, which it does
 * not free with the fiber. It calls this function at start-up. */
const char *__asan_default_options(void);

const char *__asan_default_options(void) {
    return "detect_stack_use_after_return=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

enum { STACK_SIZE = 1 << 20, GUARD_SIZE = 64 << 10 };

/* The switch that is under way. */
static struct fiber *leaving, *entering;

static void arrive(void *fake_stack) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, &leaving->stack, &leaving->stack_size);
}

static void begin(void) {
    void (*entry)(void) = entering->entry;
    entering->entry = NULL;
    arrive(NULL);
    entry();
}

static _Noreturn void enter(struct fiber *fiber) {
    static ucontext_t context;
    if (getcontext(&context) == 0) {
        context.uc_stack = (stack_t){.ss_sp = (void *)fiber->stack, .ss_size = fiber->stack_size};
        context.uc_link = NULL;
        makecontext(&context, begin, 0);
        setcontext(&context);
    }
    abort();
}

int fiber_create(struct fiber *fiber, void (*entry)(void), struct error *err) {
    char *map = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (map == MAP_FAILED)
        return FAIL_NO_MEMORY(err);
    *fiber = (struct fiber){.entry = entry, .stack = map + GUARD_SIZE, .stack_size = STACK_SIZE};
    if (mprotect(map, GUARD_SIZE, PROT_NONE) == 0)
        return OK;
    fiber_destroy(fiber);
    return FAIL_NO_MEMORY(err);
}

void fiber_destroy(struct fiber *fiber) {
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(fiber->stack, STACK_SIZE);
    munmap((char *)fiber->stack - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
}

void fiber_switch(struct fiber *from, struct fiber *to) {
    assert(from != to);
    void *volatile fake_stack = NULL;
    if (sigsetjmp(from->registers, 0)) {
        arrive(fake_stack);
        return;
    }
    leaving = from;
    entering = to;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber((void **)&fake_stack, to->stack, to->stack_size);
    if (to->entry)
        enter(to);
    siglongjmp(to->registers, 1);
}
