#include "enforcer/helper/authorities.h"

#include <fcntl.h>

#include "enforcer/base/system.h"

const char *const authority_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

char *authorities_read(void)
{
    for (const char *const *path = authority_bundles; *path != NULL; path++) {
        char *text = read_text_at(AT_FDCWD, *path);
        if (text != NULL)
            return text;
    }
    return allocate(1);
}
