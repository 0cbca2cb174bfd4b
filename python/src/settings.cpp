/* Each key is named as its argument or field is in Python. */
#include "settings.h"

IndexOptions::IndexOptions(const nb::dict &settings)
    : constants_(nb::cast<nb::dict>(settings["constants"])) {
    checked(gs_kind_parse, optional_text(settings["kind"]), &options_.kind);
    checked(gs_storage_parse, optional_text(settings["storage"]), &options_.storage);
    options_.dim = nb::cast<int64_t>(settings["dim"]);
    options_.metric_text = optional_text(settings["metric"]);
    options_.transform = optional_text(settings["transform"]);
    options_.constants = constants_.views().data();
    options_.constant_count = constants_.count();
    options_.lists = nb::cast<int64_t>(settings["lists"]);
    options_.seed = nb::cast<uint64_t>(settings["seed"]);
    options_.device = optional_text(settings["device"]);
    options_.threads = nb::cast<int>(settings["threads"]);
    options_.scratch_bytes = nb::cast<size_t>(settings["scratch_bytes"]);
    place_rows(settings["disk"], options_);
}

nb::dict describe(const gs_index_info &info) {
    nb::dict fields;
    fields["dim"] = info.dim;
    fields["rows"] = info.rows;
    fields["kind"] = gs_kind_name(info.kind);
    fields["metric"] = info.metric_text;
    fields["transform"] = info.transform ? nb::cast(info.transform) : nb::none();
    fields["transform_fitted"] = info.transform_fitted;
    fields["stored_dim"] = info.stored_dim;
    fields["storage"] = gs_dtype_name(info.storage);
    fields["device"] = info.device.type == GS_DEVICE_CPU
                           ? nb::str("cpu")
                           : nb::str("cuda:{}").format(info.device.ordinal);
    fields["threads"] = info.threads;
    fields["lists"] = info.lists;
    fields["lists_wanted"] = info.lists_wanted;
    fields["trained"] = info.trained;
    fields["mapped"] = info.mapped;
    fields["on_disk"] = info.on_disk;
    fields["rows_on_host"] = info.rows_on_host;
    fields["bit_codes_only"] = info.bit_codes_only;
    fields["seed"] = info.seed;
    fields["largest_id"] = info.largest_id;
    fields["labels"] = info.labels;
    fields["changes"] = info.changes;
    fields["bytes"] = info.bytes;
    return fields;
}
