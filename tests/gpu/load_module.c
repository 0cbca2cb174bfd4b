/* The real module is found and loads. All that may be missing is a driver or a card. */
#include <gsearch/device.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    gs_device device;
    gs_error err;
    if (gs_device_find("cuda", &device, &err) == GS_OK) return 0;
    puts(err.message);
    return strstr(err.message, "driver") && !strstr(err.message, "module") ? 0 : 1;
}
