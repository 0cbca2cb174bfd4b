/* Who may use the server. */
#ifndef GS_SERVER_GUARD_H
#define GS_SERVER_GUARD_H

#include "server/http/request.h"

/* With an API key, checks that. With none, keeps out pages that run in a browser. */
gs_status gs_guard_check(gs_request *request);

#endif
