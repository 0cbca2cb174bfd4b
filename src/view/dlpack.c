/* Views to and from DLPack. */
#include "base/error.h"
#include "view/view.h"
#include <gsearch/dlpack.h>

/* clang-format off */
static const DLDataType types[] = {
    [GS_F32] = {kDLFloat, 32, 1},     [GS_F16] = {kDLFloat, 16, 1},
    [GS_BF16] = {kDLBfloat, 16, 1},   [GS_F64] = {kDLFloat, 64, 1},
    [GS_I8] = {kDLInt, 8, 1},         [GS_U8] = {kDLUInt, 8, 1},
    [GS_I32] = {kDLInt, 32, 1},       [GS_I64] = {kDLInt, 64, 1},
    [GS_F32X2] = {kDLFloat, 32, 2},   [GS_F32X4] = {kDLFloat, 32, 4},
    [GS_F16X2] = {kDLFloat, 16, 2},   [GS_F16X4] = {kDLFloat, 16, 4},
    [GS_F16X8] = {kDLFloat, 16, 8},   [GS_BF16X2] = {kDLBfloat, 16, 2},
    [GS_BF16X4] = {kDLBfloat, 16, 4}, [GS_BF16X8] = {kDLBfloat, 16, 8},
    [GS_F64X2] = {kDLFloat, 64, 2},   [GS_I8X16] = {kDLInt, 8, 16}};
/* clang-format on */

static bool find_dtype(DLDataType type, gs_dtype *out) {
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        *out = (gs_dtype)i;
        if (types[i].code == type.code && types[i].bits == type.bits &&
            types[i].lanes == type.lanes)
            return true;
    }
    return false;
}

gs_status gs_view_from_dlpack(const DLTensor *tensor, gs_view *out, gs_error *err) {
    if (!tensor || !out) return gs_fail(err, GS_ERR_INVALID, "from_dlpack: tensor or out is NULL");
    gs_dtype dtype;
    if (!find_dtype(tensor->dtype, &dtype))
        return gs_fail(err, GS_ERR_UNSUPPORTED,
                       "from_dlpack: no dtype has type code %d, %d bits and %d lanes",
                       tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
    if (tensor->ndim > GS_MAX_RANK)
        return gs_fail(err, GS_ERR_UNSUPPORTED, "from_dlpack: got rank %d, expected at most %d",
                       tensor->ndim, GS_MAX_RANK);
    const DLDeviceType place = tensor->device.device_type;
    const bool on_card = place == kDLCUDA || place == kDLCUDAManaged;
    if (!on_card && place != kDLCPU && place != kDLCUDAHost)
        return gs_fail(err, GS_ERR_UNSUPPORTED, "from_dlpack: device type %d is not CPU or CUDA",
                       (int)place);

    void *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    gs_view view;
    gs_status status =
        tensor->strides
            ? gs_view_strided(data, dtype, tensor->ndim, tensor->shape, tensor->strides, &view, err)
            : gs_view_dense(data, dtype, tensor->ndim, tensor->shape, GS_ROW_MAJOR, &view, err);
    if (status != GS_OK) return status;
    if (on_card) view.device = (gs_device){GS_DEVICE_CUDA, tensor->device.device_id};
    status = gs_view_check(view, "from_dlpack", err);
    if (status == GS_OK) *out = view;
    return status;
}

gs_status gs_view_to_dlpack(gs_view *view, DLTensor *out, gs_error *err) {
    if (!view || !out) return gs_fail(err, GS_ERR_INVALID, "to_dlpack: view or out is NULL");
    gs_status status = gs_view_check(*view, "to_dlpack", err);
    if (status != GS_OK) return status;
    *out = (DLTensor){
        .data = view->data,
        .device = {view->device.type == GS_DEVICE_CPU ? kDLCPU : kDLCUDA, view->device.ordinal},
        .ndim = view->rank,
        .dtype = types[view->dtype],
        .shape = view->shape,
        .strides = view->strides};
    return GS_OK;
}
