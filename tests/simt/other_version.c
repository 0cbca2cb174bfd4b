/* A module from another build of gsearch. */
#include "backend/module.h"

GS_API const gs_backend *gs_module_entry(const gs_module_host *host) {
    static gs_backend backend;
    backend.abi_version = host->abi_version + 1;
    return &backend;
}
