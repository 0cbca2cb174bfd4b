/* Choosing which of a card's paths searches may take. */
#include "device/path_choice.h"

#include "backend/paths.h"
#include "base/error.h"
#include "device/devices.h"
#include "device/self_check.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define VARIABLE "GSEARCH_CUDA_PATHS"

static const struct {
    const char *name;
    unsigned bit;
} PATHS[GS_PATH_COUNT] = {{"fused", GS_PATH_FUSED},
                          {"direct", GS_PATH_DIRECT},
                          {"cublas", GS_PATH_CUBLAS},
                          {"bits", GS_PATH_BITS}};

static unsigned path_named(const char *word, size_t length) {
    for (int i = 0; i < GS_PATH_COUNT; i++)
        if (strlen(PATHS[i].name) == length && strncasecmp(word, PATHS[i].name, length) == 0)
            return PATHS[i].bit;
    return 0;
}

static gs_status read_allowed(unsigned *out, gs_error *err) {
    const char *text = secure_getenv(VARIABLE);
    *out = 0;
    for (const char *word = text; word && *(word += strspn(word, ", "));) {
        size_t length = strcspn(word, ", ");
        unsigned path = path_named(word, length);
        if (!path)
            return gs_fail(err, GS_ERR_DEVICE,
                           "cuda: " VARIABLE ": got \"%.64s\", expected some of fused, direct, "
                           "cublas and bits, with commas between",
                           text);
        *out |= path;
        word += length;
    }
    if (!*out) *out = ~0u;
    return GS_OK;
}

/* A path that faults takes the whole card down, so the first reason is the one that matters. */
static gs_status refuse(const gs_context *card, const gs_path_choice *choice, gs_error *err) {
    char reasons[sizeof err->message] = "";
    for (int i = 0; i < GS_PATH_COUNT; i++) {
        size_t used = strlen(reasons);
        if (choice->paths[i].why_unused)
            snprintf(reasons + used, sizeof reasons - used, "%s %s: %s", used ? ";" : "",
                     PATHS[i].name, choice->paths[i].why_unused);
    }
    return gs_fail(err, GS_ERR_DEVICE, "cuda:%d: no way to search is left after the self-check:%s",
                   card->device.ordinal, reasons);
}

static gs_status try_each(gs_context *card, const gs_self_check *check, unsigned allowed,
                          gs_path_choice *out, gs_error *err) {
    unsigned offered = card->paths, sound = 0;
    /* Every path falls back on the scan that has no screen. */
    gs_error fault;
    card->paths = 0;
    gs_status status = gs_self_check_run(check, card->device, 0, &fault);
    if (status != GS_OK)
        return gs_fail(err, status == GS_ERR_NOMEM ? status : GS_ERR_DEVICE,
                       "cuda:%d: the self-check failed: %s", card->device.ordinal, fault.message);

    for (int i = 0; i < GS_PATH_COUNT; i++) {
        unsigned bit = PATHS[i].bit;
        gs_error *reason = &out->reasons[i];
        card->paths = bit;
        if (!(allowed & bit))
            status = gs_fail(reason, GS_ERR_DEVICE, VARIABLE " leaves it out");
        else if (!(offered & bit))
            status = gs_fail(reason, GS_ERR_DEVICE, "this build has no code for it on this card");
        else
            status = gs_self_check_run(check, card->device, bit, reason);
        if (status == GS_ERR_NOMEM) return gs_fail(err, status, "%s", reason->message);
        if (status == GS_OK) sound |= bit;
        out->paths[i] = (gs_device_path){PATHS[i].name, status == GS_OK ? NULL : reason->message};
    }
    card->paths = sound;
    status = gs_context_try(card, err);
    return status == GS_ERR_NOMEM || (status == GS_OK && sound) ? status : refuse(card, out, err);
}

gs_status gs_paths_choose(gs_context *card, gs_path_choice *out, gs_error *err) {
    unsigned allowed;
    gs_self_check *check = NULL;
    gs_status status = read_allowed(&allowed, err);
    if (status == GS_OK) status = gs_self_check_create(&check, err);
    card->is_under_check = true;
    if (status == GS_OK) status = try_each(card, check, allowed, out, err);
    card->is_under_check = false;
    gs_self_check_free(check);
    return status;
}
