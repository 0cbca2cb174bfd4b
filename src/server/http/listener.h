/* The socket that the server listens on, and its certificate. */
#ifndef GS_SERVER_LISTENER_H
#define GS_SERVER_LISTENER_H

#include "base/error.h"

#include <stdbool.h>
#include <sys/socket.h>

typedef struct gs_listener {
    const char *text; /* HOST:PORT, as given */
    struct sockaddr_storage address;
    socklen_t address_bytes;
    bool on_loopback;
    char *certificate, *key; /* PEM, or NULL */
    int fd;
    char url[128]; /* once started, with the real port */
} gs_listener;

#define GS_LISTENER_INIT                                                                           \
    { .fd = -1 }

/* Opens no socket, so that the caller can judge the address first. */
gs_status gs_listener_resolve(gs_listener *listener, const char *text, gs_error *err);
gs_status gs_listener_load_tls(gs_listener *listener, const char *certificate, const char *key,
                               gs_error *err);
gs_status gs_listener_start(gs_listener *listener, gs_error *err);
/* Refuses new connections. The descriptor stays valid for threads that still poll it. */
void gs_listener_stop(gs_listener *listener);
void gs_listener_release(gs_listener *listener);

/* Whether host is an IP address in digits, with no brackets, and if so whether it is loopback. */
bool gs_host_is_address(const char *host, bool *loopback);
/* Splits HOST, HOST:PORT or [HOST]:PORT in place. Returns the host, or NULL for another form. port
 * is empty if there is none. */
char *gs_host_split(char *text, const char **port);

#endif
