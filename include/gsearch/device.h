/* Choosing a device, and asking what this machine has. */
#ifndef GSEARCH_DEVICE_H
#define GSEARCH_DEVICE_H

#include <gsearch/view.h>

GS_BEGIN_DECLS

/* Resolves "auto" (or NULL), "cpu", "cuda" or "cuda:N" to a device that works. Only "auto" falls
 * back to the CPU; to learn why it did, ask for "cuda" and read the error. */
GS_API GS_NODISCARD gs_status gs_device_find(const char *name, gs_device *out, gs_error *err);

typedef struct gs_device_description {
    char name[16];     /* "cpu" or "cuda:N" */
    char model[128];   /* the processor or the card */
    char kernels[128]; /* the CPU tier, such as "avx2", or the card's architecture */
    char blas[128];    /* the BLAS in use, and its kernels */
    size_t memory_bytes;
} gs_device_description;

GS_API GS_NODISCARD gs_status gs_device_describe(gs_device device, gs_device_description *out,
                                                 gs_error *err);

GS_END_DECLS
#endif
