/* The process's one thread pool. It starts on first use, and again in a forked child. */
#ifndef GS_BASE_POOL_H
#define GS_BASE_POOL_H

#include <gsearch/status.h>
#include <stdint.h>

GS_BEGIN_DECLS

/* worker is below the call's thread count, and no two running tasks of a call share one. */
typedef void (*gs_task_fn)(void *user, int64_t task, int worker);

/* Runs tasks 0 to count - 1 on at most threads threads, the caller included, in the standard
 * floating-point mode. It cannot fail: the caller does whatever no other thread takes. The pool
 * holds one thread fewer than the largest count ever asked for. Tasks may call it too. */
void gs_pool_run(int threads, int64_t count, gs_task_fn run, void *user);

/* The cores that this process may use, by its affinity and its control group's quota. */
int gs_core_count(void);

GS_END_DECLS
#endif
