/* Who may use the server. */
#include "server/http/guard.h"

#include "server/http/listener.h"

#include <stdio.h>
#include <strings.h>

/* The time depends on the length of the guess alone, and so tells nothing of the key. */
static bool key_matches(const char *guess, size_t guess_bytes, const char *key) {
    size_t key_bytes = strlen(key);
    volatile size_t difference = guess_bytes ^ key_bytes;
    for (size_t i = 0; i < guess_bytes; i++)
        difference |= (unsigned char)(guess[i] ^ key[i % key_bytes]);
    return difference == 0;
}

static gs_status check_key(gs_request *request, const char *key) {
    static const char scheme[] = "Bearer ";
    const char *header = gs_request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return gs_request_refuse(request, MHD_HTTP_UNAUTHORIZED, "unauthorized",
                                 "send the API key as \"Authorization: Bearer KEY\"");
    const char *guess = header + strlen(scheme);
    guess += strspn(guess, " ");
    size_t length = strlen(guess);
    while (length && (guess[length - 1] == ' ' || guess[length - 1] == '\t'))
        length--;
    if (key_matches(guess, length, key)) return GS_OK;
    return gs_request_refuse(request, MHD_HTTP_UNAUTHORIZED, "unauthorized", "wrong API key");
}

static bool is_listed(const char *host, const char *list) {
    while (list && *list) {
        size_t length = strcspn(list, ",");
        if (length == strlen(host) && strncasecmp(list, host, length) == 0) return true;
        list += length + strspn(list + length, ", ");
    }
    return false;
}

/* A page can point its own DNS name at this machine, and is then of the same origin as the server.
 * It cannot do that with an address in digits, or with localhost. */
static bool is_our_host(const gs_server *server, const char *header) {
    char copy[300];
    const char *port, *host = NULL;
    if (snprintf(copy, sizeof copy, "%s", header) < (int)sizeof copy)
        host = gs_host_split(copy, &port);
    if (!host) return false;
    if (strcasecmp(host, "localhost") == 0 || is_listed(host, server->options.allow_hosts))
        return true;
    bool loopback;
    return gs_host_is_address(host, &loopback) && (loopback || !server->on_loopback);
}

static gs_status check_browser(gs_request *request) {
    const char *host = gs_request_header(request, MHD_HTTP_HEADER_HOST);
    if (host && !is_our_host(request->server, host))
        return gs_request_refuse(request, MHD_HTTP_FORBIDDEN, "forbidden",
                                 "the Host \"%.100s\" is not known to this server: start it with "
                                 "--allow-host, or with an API key",
                                 host);
    /* The server has no pages, so any origin is another site's. Browsers send none for an image or
     * a script, but they do say whose page asked for it. */
    const char *site = gs_request_header(request, "Sec-Fetch-Site");
    if (gs_request_header(request, "Origin") || (site && strcmp(site, "none") != 0))
        return gs_request_refuse(request, MHD_HTTP_FORBIDDEN, "forbidden",
                                 "a server with no API key refuses requests from web pages, which "
                                 "the header Origin or Sec-Fetch-Site marks");
    return GS_OK;
}

gs_status gs_guard_check(gs_request *request) {
    const char *key = request->server->options.api_key;
    if (!key) return check_browser(request);
    return strcmp(request->path, "/healthz") == 0 ? GS_OK : check_key(request, key);
}
