/* These functions spell a host plan's mounts as options of `docker run` or `podman run`. */
#pragma once

#include "compiler/tools/export/host/host_mounts.h"

/* The engine's command line, as it grows. */
struct line {
    struct export_job *job;
    const struct host_plan *plan;
    bool podman;
    struct buffer text;
};

void line_add(struct line *line, const char *option, const char *value);

/* Returns `path`. Fails unless the engine takes it whole, where `special` would end it. */
const char *line_path(const char *path, const char *special);

/* The path of a file in the export's directory. */
const char *line_output_path(const struct line *line, const char *name);

void line_add_bind(struct line *line, const char *source, const char *path, bool read_only);
void line_add_mounts(struct line *line);
