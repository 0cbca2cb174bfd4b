/* Sending a request's reply, or its error. */
#ifndef GS_SERVER_REPLY_H
#define GS_SERVER_REPLY_H

#include "server/http/request.h"

/* Queues the reply if outcome is GS_OK, and otherwise the error. It settles request->status. The
 * reply's text must live until the request ends. */
enum MHD_Result gs_reply_queue(gs_request *request, gs_status outcome);

/* These two go behind libmicrohttpd's back, on the connection's own thread, just before it closes
 * the socket. */

/* libmicrohttpd has no way to answer a request that has not fully arrived. Not for TLS. */
void gs_reply_timeout(int fd);
/* Discards input for a short while. Closing with unread input resets the connection, and a client
 * that is still sending would then never see why it was refused. */
void gs_reply_linger(int fd, bool tls);

#endif
