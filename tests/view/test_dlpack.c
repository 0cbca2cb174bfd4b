/* Views to and from DLTensor. */
#include "expect.h"
#include <gsearch/dlpack.h>

static gs_error err;
static _Alignas(16) char data[1024];

Test(dlpack, every_dtype_goes_there_and_back) {
    for (gs_dtype dtype = GS_F32; dtype <= GS_I8X16; dtype++) {
        gs_view view = {data + 512, dtype, {GS_DEVICE_CUDA, 3}, 2, false, {2, 3}, {-7, 2}}, back;
        DLTensor tensor;
        ASSERT_OK(gs_view_to_dlpack(&view, &tensor, &err));
        cr_expect_eq((size_t)tensor.dtype.bits * tensor.dtype.lanes, 8 * gs_dtype_size(dtype));
        cr_expect(tensor.device.device_type == kDLCUDA && tensor.device.device_id == 3);
        ASSERT_OK(gs_view_from_dlpack(&tensor, &back, &err));
        cr_expect(back.data == view.data && back.dtype == dtype && back.device.ordinal == 3);
        cr_expect(gs_view_same_layout(back, view));
    }
}

Test(dlpack, reads_offsets_and_missing_strides_and_refuses_what_a_view_cannot_hold) {
    DLTensor tensor = {data, {kDLCUDAHost, 1}, 2, {kDLBfloat, 16, 1}, (int64_t[]){4, 5}, NULL, 6};
    gs_view view;
    ASSERT_OK(gs_view_from_dlpack(&tensor, &view, &err));
    cr_expect(view.data == data + 6 && view.dtype == GS_BF16 && view.device.type == GS_DEVICE_CPU);
    cr_expect(view.strides[0] == 5 && view.strides[1] == 1);
    tensor.device.device_type = kDLMetal;
    EXPECT_FAILS(gs_view_from_dlpack(&tensor, &view, &err), GS_ERR_UNSUPPORTED, "device type 8");
    tensor.ndim = 9;
    EXPECT_FAILS(gs_view_from_dlpack(&tensor, &view, &err), GS_ERR_UNSUPPORTED, "rank 9");
    tensor.dtype.code = kDLInt;
    EXPECT_FAILS(gs_view_from_dlpack(&tensor, &view, &err), GS_ERR_UNSUPPORTED, "16 bits");
}
