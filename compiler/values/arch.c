#include "compiler/values/arch.h"

#include <strings.h>

bool arch_parse(const char *name, enum bundle_arch *arch)
{
    static const struct {
        const char *name;
        enum bundle_arch arch;
    } names[] = {
        {"x86_64", ARCH_X86_64},   {"x86-64", ARCH_X86_64}, {"amd64", ARCH_X86_64},
        {"aarch64", ARCH_AARCH64}, {"arm64", ARCH_AARCH64},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i].name) == 0) {
            *arch = names[i].arch;
            return true;
        }
    return false;
}
