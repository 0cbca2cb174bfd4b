/* The routes whose reply never changes. */
#include "server/routes/routes.h"

/* openapi.json, turned into bytes by the build. */
static const unsigned char openapi[] = {
#include "openapi.inc"
};

gs_status gs_handle_health(gs_request *request) {
    gs_printer_put(&request->reply, "{\"status\":\"ok\"}");
    return GS_OK;
}

gs_status gs_handle_openapi(gs_request *request) {
    request->reply_type = "application/json";
    gs_printer_add(&request->reply, openapi, sizeof openapi);
    return GS_OK;
}
