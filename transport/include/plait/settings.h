/* Settings: one table, read from the defaults, then from PLAIT_* variables, then from a string
 * such as "transport=shm timeout=30". */
#ifndef PLAIT_SETTINGS_H
#define PLAIT_SETTINGS_H

#include <plait/status.h>

#include <stdbool.h>
#include <stddef.h>

PLAIT_BEGIN_DECLS

typedef struct plait_settings plait_settings;

/* One row of the table. The strings live as long as the settings. */
typedef struct plait_setting {
    const char *name;
    const char *accepts; /* "a size", "auto, on or off" */
    const char *initial; /* the default */
    const char *help;
    const char *text;   /* the value in force, as it was written */
    const char *origin; /* "default", "environment" or "argument" */
    double number;      /* bytes, seconds, or the place of a choice in its list */
} plait_setting;

/* `text` may be NULL. An unknown key in it is an error that names the nearest key. */
PLAIT_API plait_status plait_settings_read(const char *text, plait_settings **settings);
PLAIT_API void plait_settings_free(plait_settings *settings);

/* NULL past the last row, or if there is no such name. */
PLAIT_API const plait_setting *plait_settings_at(const plait_settings *settings, size_t index);
PLAIT_API const plait_setting *plait_settings_find(const plait_settings *settings,
                                                   const char *name);

/* Reads "4096", "4k" or "4 KiB". Every multiple, from k to t, is a power of 1024. */
PLAIT_API plait_status plait_parse_size(const char *text, size_t *bytes);
/* Reads "30", "1.5s", "200ms", "50us", "2m", or "never", which gives infinity. */
PLAIT_API plait_status plait_parse_duration(const char *text, double *seconds);

PLAIT_END_DECLS

#endif
