/* The commonest search, in one call: float32 or float64 NumPy queries, and at most an int64 array
 * of the ids that are allowed.
 *
 * On a small index, checking arguments in Python and passing three arrays through DLPack costs more
 * than the search. This path takes only arguments that need no conversion. For any others it gives
 * None, and the general path converts them or words the error. */
#include "index.h"

#include <climits>
#include <cstring>

using namespace nb::literals;

namespace {

/* Set once, and never released: the module outlives every call. */
struct {
    nb::handle ndarray, empty, float32, int64;
} numpy;

/* An object's memory, through the buffer protocol. */
class Buffer {
  public:
    Buffer(nb::handle object, int flags)
        : held_(object.is_valid() && PyObject_GetBuffer(object.ptr(), &buffer_, flags) == 0) {
        if (!held_) PyErr_Clear();
    }
    ~Buffer() {
        if (held_) PyBuffer_Release(&buffer_);
    }
    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;

    explicit operator bool() const { return held_; }
    const Py_buffer *operator->() const { return &buffer_; }

  private:
    Py_buffer buffer_{};
    bool held_;
};

/* One vector is one row. The view is zeroed for any other shape or type. Comparing the whole format
 * rules out unaligned and byte-swapped floats, for which NumPy adds a prefix. */
gs_view as_float_matrix(const Buffer &array, int64_t columns) {
    if (!array || array->len == 0 || (array->ndim != 1 && array->ndim != 2)) return {};
    const bool is_f32 = strcmp(array->format, "f") == 0, is_f64 = strcmp(array->format, "d") == 0;
    if (!(is_f32 || is_f64) || array->shape[array->ndim - 1] != columns) return {};
    return gs_view_const_matrix(array->buf, is_f32 ? GS_F32 : GS_F64,
                                array->ndim == 1 ? 1 : array->shape[0], columns);
}

gs_view as_ids(const Buffer &array) {
    if (!array || array->ndim != 1 || strcmp(array->format, "l") != 0 || array->itemsize != 8)
        return {};
    return gs_view_const_vector(array->buf, GS_I64, array->shape[0]);
}

/* NumPy's integers pass too, as when a loop takes nprobe from an array. */
bool read_positive(nb::handle object, int64_t highest, int64_t &out) {
    out = PyNumber_AsSsize_t(object.ptr(), PyExc_OverflowError);
    if (out == -1) PyErr_Clear();
    return out >= 1 && out <= highest;
}

bool read_recall(nb::handle object, double &out) {
    return nb::try_cast(object, out) && out > 0 && out <= 1;
}

/* Null if NumPy refuses. */
nb::object allocate(nb::handle shape, nb::handle dtype) {
    PyObject *arguments[] = {shape.ptr(), dtype.ptr()};
    PyObject *array = PyObject_Vectorcall(numpy.empty.ptr(), arguments, 2, nullptr);
    if (!array) PyErr_Clear();
    return nb::steal(array);
}

nb::object search_plain(const Index &index, nb::handle queries, nb::handle k, nb::handle nprobe,
                        nb::handle recall, nb::handle strict_nprobe, nb::handle threads,
                        nb::handle allow) {
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    int64_t width = 0, thread_count = 0;
    if (!queries.type().is(numpy.ndarray) || !read_positive(k, INT64_MAX, width) ||
        !(nprobe.is_none() || read_positive(nprobe, INT64_MAX, options.nprobe)) ||
        !(recall.is_none() || read_recall(recall, options.recall)) ||
        !(threads.is_none() || read_positive(threads, INT_MAX, thread_count)) ||
        !nb::try_cast(strict_nprobe, options.strict_nprobe, false))
        return nb::none();
    options.threads = static_cast<int>(thread_count);
    const Buffer q(queries, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT);
    const gs_view rows = as_float_matrix(q, index.columns);
    if (!rows.data) return nb::none();
    const Buffer allowed(allow.is_none() ? nb::handle() : allow, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT);
    options.allow = as_ids(allowed);
    if (!allow.is_none() && !gs_view_is_given(options.allow)) return nb::none();

    const int64_t count = rows.shape[0];
    const nb::tuple shape = nb::make_tuple(count, width);
    const nb::object distances = allocate(shape, numpy.float32), ids = allocate(shape, numpy.int64);
    const Buffer d(distances, PyBUF_WRITABLE), i(ids, PyBUF_WRITABLE);
    if (!d || !i) return nb::none();
    Call call(index.get());
    options.progress = call.progress();
    call.run([&](gs_error *err) {
        return gs_index_search(index.get(), rows, &options,
                               gs_view_matrix(d->buf, GS_F32, count, width),
                               gs_view_matrix(i->buf, GS_I64, count, width), err);
    });
    return nb::make_tuple(distances, ids);
}

} // namespace

void bind_plain_search(nb::class_<Index> &index) {
    const nb::module_ module = nb::module_::import_("numpy");
    numpy.ndarray = nb::getattr(module, "ndarray").release();
    numpy.empty = nb::getattr(module, "empty").release();
    numpy.float32 = module.attr("dtype")("float32").release();
    numpy.int64 = module.attr("dtype")("int64").release();
    index.def("search_plain", search_plain, "queries"_a.none(), "k"_a.none(), "nprobe"_a.none(),
              "recall"_a.none(), "strict_nprobe"_a.none(), "threads"_a.none(),
              "allow"_a = nb::none());
}
