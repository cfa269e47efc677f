/* collplan starts its workers from /proc/self/exe, which the kernel cannot run for an emulated
 * process unless the whole machine is set up for it (binfmt_misc). The emulated build is linked
 * with this, and so starts them through the emulator. */
#include <spawn.h>
#include <stdlib.h>
#include <string.h>

__typeof__(posix_spawnp) __real_posix_spawnp;

int __wrap_posix_spawnp(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const given[],
                        char *const variables[]) {
    if (strcmp(file, "/proc/self/exe"))
        return __real_posix_spawnp(child, file, actions, attributes, given, variables);
    char *arguments[32] = {"qemu-aarch64", realpath(file, NULL)};
    for (int index = 1; given[index] && index < 30; index++) arguments[index + 1] = given[index];
    return __real_posix_spawnp(child, *arguments, actions, attributes, arguments, variables);
}
