/* Kernels that check, round, store and read rows. One warp takes a row; no shared memory. */
#include "gpu/kernels/bound.cuh"
#include "gpu/kernels/inspect.cuh"
#include "gpu/kernels/int8_codes.cuh"

namespace gs::gpu {

static __device__ void store_quad(const FloatRows &rows, int64_t row, int quad, float4 x) {
    if (rows.wide.data) {
        rows.wide(row, quad) = x;
        return;
    }
    const float values[] = {x.x, x.y, x.z, x.w};
    GS_UNROLL
    for (int i = 0; i < 4; i++)
        if (4 * quad + i < rows.narrow.shape[1]) rows.narrow(row, 4 * quad + i) = values[i];
}

static __global__ void inspect_kernel(Format format, FloatRows rows, unsigned long long *fault) {
    for (int64_t row = first_item<kWarp>(); row < rows.count(); row += item_stride<kWarp>()) {
        const int column = first_fault(format, rows, row);
        const int64_t place = row * (format.dim + 1) + column;
        if (column >= 0 && lane_index() == 0)
            atomicMin(fault, static_cast<unsigned long long>(place));
    }
}

static __global__ void round_kernel(Format format, FloatRows rows,
                                    const unsigned long long *fault) {
    if (*fault != kNoFault) return;
    for (int64_t row = first_item<kWarp>(); row < rows.count(); row += item_stride<kWarp>()) {
        Rounding rounding(format, rows, row);
        for (int quad = lane_index(); 4 * quad < format.dim; quad += kWarp)
            store_quad(rows, row, quad, rounding.rounded(load_quad(rows, row, quad)));
    }
}

static __device__ void store_row(Format format, const FloatRows &rows, int64_t row, char *values) {
    Rounding rounding(format, rows, row);
    for (int quad = lane_index(); 4 * quad < format.padded; quad += kWarp) {
        float4 x = load_quad(rows, row, quad);
        if (format.storage == GS_F32) {
            reinterpret_cast<float4 *>(values)[quad] = x;
            continue;
        }
        uint4 bits = make_uint4(rounding.bits(x.x), rounding.bits(x.y), rounding.bits(x.z),
                                rounding.bits(x.w));
        if (format.storage == GS_I8)
            reinterpret_cast<uint32_t *>(values + sizeof(gs_i8_form))[quad] =
                bits.x | bits.y << 8 | bits.z << 16 | bits.w << 24;
        else
            reinterpret_cast<uint2 *>(values)[quad] =
                make_uint2(bits.x | bits.y << 16, bits.z | bits.w << 16);
    }
    if (format.storage == GS_I8 && lane_index() == 0)
        *reinterpret_cast<gs_i8_form *>(values) = rounding.form;
}

static __global__ void write_kernel(Coding coding, FloatRows rows, const RowRef *refs,
                                    gs_row_table table) {
    const Format format = coding.format;
    for (int64_t row = first_item<kWarp>(); row < rows.count(); row += item_stride<kWarp>()) {
        const RowRef ref = refs[row];
        const Store store = ref.store;
        if (table.pages) store_row(format, rows, row, gs_row_address(table, ref.number));
        if (lane_index() == 0) {
            store.ids()[ref.row] = ref.id;
            store.numbers()[ref.row] = ref.number;
        }
        if (!format.has_codes) continue;
        const CentredVector centred(coding, rows, row, false);
        const QueryTerms terms = encode(centred, &store.codes(format)(ref.row, 0));
        const gs_point point =
            quantise(centred, store.int8_codes(format).data + ref.row * format.units, format.units);
        if (lane_index() != 0) continue;
        store.int8_terms(format)[ref.row] = row_terms_of(format, point);
        store.terms()[ref.row] = {terms.bias, terms.scale};
    }
}

static __global__ void read_kernel(Format format, gs_row_table table, const RowRef *refs,
                                   FloatRows rows) {
    for (int64_t row = first_item<kWarp>(); row < rows.count(); row += item_stride<kWarp>()) {
        StoredRow stored(format, table, refs[row].number);
        for (int quad = lane_index(); 4 * quad < format.dim; quad += kWarp)
            store_quad(rows, row, quad, stored(quad));
    }
}

static __global__ void encode_queries_kernel(Coding coding, FloatRows queries, View<uint4, 2> codes,
                                             QueryTerms *terms) {
    for (int64_t row = first_item<kWarp>(); row < queries.count(); row += item_stride<kWarp>()) {
        QueryTerms found = encode(CentredVector(coding, queries, row, true), &codes(row, 0));
        if (lane_index() == 0) terms[row] = found;
    }
}

cudaError_t launch_inspect(cudaStream_t stream, Format format, FloatRows rows,
                           unsigned long long *fault) {
    if (format.metric == GS_METRIC_HAMMING) return launch_inspect_bytes(stream, rows.narrow, fault);
    return launch(inspect_kernel, rows.count(), kWarp, stream, format, rows, fault);
}

cudaError_t launch_round(cudaStream_t stream, Format format, FloatRows rows,
                         const unsigned long long *fault) {
    return launch(round_kernel, rows.count(), kWarp, stream, format, rows, fault);
}

cudaError_t launch_write(cudaStream_t stream, Coding coding, FloatRows rows, const RowRef *refs,
                         gs_row_table table) {
    if (coding.format.is_bit_vector())
        return launch_write_bit_rows(stream, coding.format, rows, refs, table);
    return launch(write_kernel, rows.count(), kWarp, stream, coding, rows, refs, table);
}

cudaError_t launch_read(cudaStream_t stream, Format format, gs_row_table table, const RowRef *refs,
                        FloatRows rows) {
    if (format.is_bit_vector()) return launch_read_bit_rows(stream, table, refs, rows.narrow);
    return launch(read_kernel, rows.count(), kWarp, stream, format, table, refs, rows);
}

cudaError_t launch_encode_queries(cudaStream_t stream, Coding coding, FloatRows queries,
                                  View<uint4, 2> codes, QueryTerms *terms) {
    if (coding.format.is_bit_vector())
        return launch_pack_queries(stream, coding.format, queries, codes);
    return launch(encode_queries_kernel, queries.count(), kWarp, stream, coding, queries, codes,
                  terms);
}

} // namespace gs::gpu
