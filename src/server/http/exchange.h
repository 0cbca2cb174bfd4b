/* Taking each request from libmicrohttpd to its route, and the reply back. */
#ifndef GS_SERVER_EXCHANGE_H
#define GS_SERVER_EXCHANGE_H

#include "server/http/listener.h"
#include "server/server.h"

#include <microhttpd.h>

gs_status gs_exchange_start(gs_server *server, gs_listener *listener, struct MHD_Daemon **out,
                            gs_error *err);

#endif
