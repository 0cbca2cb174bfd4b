/* Receiving a request's body within the server's limits. */
#ifndef GS_SERVER_BODY_H
#define GS_SERVER_BODY_H

#include "server/http/request.h"

#define GS_BODY_CHUNKED (-1)

/* The length that the headers declare, or GS_BODY_CHUNKED. */
int64_t gs_body_length(const gs_request *request);
/* Checks the type and the length against the route, and makes room, before any of it is read. */
gs_status gs_body_begin(gs_request *request);
/* received counts the earlier pieces. */
gs_status gs_body_add(gs_request *request, const char *data, size_t bytes, int64_t received);

#endif
