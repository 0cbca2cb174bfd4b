/* Fuzzes the readers of GloVe and word2vec. */
#include "drain.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *formats[] = {"glove", "word2vec", "word2vec-bin"};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        fuzz_drain(
            data, size, "input", GS_ROLE_VECTORS,
            (gs_settings){
                {[GS_SETTING_FORMAT] = formats[i], [GS_SETTING_MAX_ROWS] = size % 2 ? "3" : NULL}});
    return 0;
}
