/* Fuzzes the reader of JSON and JSON Lines. */
#include "drain.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gs_settings settings = {{[GS_SETTING_FORMAT] = "json"}};
    fuzz_drain(data, size, "input", size % 3 ? GS_ROLE_VECTORS : GS_ROLE_IDS, settings);
    settings.value[GS_SETTING_VECTOR_COLUMN] = "v";
    fuzz_drain(data, size, "input", GS_ROLE_VECTORS, settings);
    return 0;
}
