/* The open connections, for two limits that libmicrohttpd lacks. Past its own limit it drops a
 * connection without a word, and its idle timer restarts at each byte of a dripping client. */
#ifndef GS_SERVER_CONNECTIONS_H
#define GS_SERVER_CONNECTIONS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct gs_connection {
    struct gs_connection *previous, *next;
    int fd;
    atomic_bool admitted;         /* it counts towards the limit */
    atomic_bool overdue;          /* it was cut off */
    _Atomic double waiting_since; /* for the head of a request; 0 while one is in progress */
} gs_connection;

typedef struct gs_connections {
    pthread_mutex_t lock; /* guards the list, and keeps each fd open while it is in the list */
    gs_connection *first;
    atomic_llong admitted;
    int64_t limit;
} gs_connections;

void gs_connections_init(gs_connections *all, int64_t limit);
void gs_connections_release(gs_connections *all);

void gs_connections_add(gs_connections *all, gs_connection *connection, int fd);
void gs_connections_remove(gs_connections *all, gs_connection *connection);
/* Whether a connection is within the limit. One that was not may be by now. */
bool gs_connections_admit(gs_connections *all, gs_connection *connection);
/* Ends the input of those that have waited this long for the head of a request. */
void gs_connections_cut_overdue(gs_connections *all, int64_t seconds);

#endif
