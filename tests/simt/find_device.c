/* find_device NAME TEXT [forked]: passes if the device NAME is refused with TEXT in the message,
 * and "auto" still gives a device that works. With forked, it asks in a child of a process that
 * used NAME. */
#include <gsearch/device.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    gs_device device;
    gs_device_description description;
    gs_error err;
    if (argc > 3) {
        if (gs_device_find(argv[1], &device, &err) != GS_OK) return 1;
        int status = 1;
        pid_t child = fork();
        if (child != 0) return child < 0 || waitpid(child, &status, 0) != child || status != 0;
    }
    if (gs_device_find("auto", &device, &err) != GS_OK ||
        gs_device_describe(device, &description, &err) != GS_OK) {
        printf("auto failed: %s\n", err.message);
        return 1;
    }
    if (gs_device_find(argv[1], &device, &err) != GS_ERR_DEVICE) {
        printf("%s was not refused\n", argv[1]);
        return 1;
    }
    printf("auto is %s; %s\n", description.name, err.message);
    return strstr(err.message, argv[2]) ? 0 : 1;
}
