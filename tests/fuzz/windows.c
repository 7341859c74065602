/* The application's own windows. Their memory is freed as soon as a drop says that it may be. */
#include "application.h"

#include <stdlib.h>

static struct exposure *take_exposure(struct application *application)
{
    return &application->exposures[take_byte(application->input) % EXPOSURES];
}

void application_expose(struct application *application)
{
    struct exposure *exposure = take_exposure(application);
    unsigned form = take_byte(application->input);
    size_t bytes = take_number(application->input) % (MOST_BYTES + 1);
    if (exposure->memory != NULL)
        return;
    *exposure = (struct exposure){.application = application, .in_heap = form & 4};
    exposure->memory = application_allocate(application, bytes, exposure->in_heap);
    unsigned access = form % 4 != 0 ? form % 4 : PLAIT_READ | PLAIT_WRITE;
    REQUIRE(plait_window_expose(application->worker, exposure->memory, bytes, access,
                                &exposure->window) == PLAIT_OK);
    for (size_t i = ARRAY_LENGTH(exposure->window.opaque); i-- > 0;)
        input_hear(application->input, exposure->window.opaque[i]);
}

/* The name stays, for peers to find it stale. */
static void on_dropped(void *context, plait_status status, const char *message)
{
    struct exposure *exposure = context;
    REQUIRE(exposure->is_dropping && (status == PLAIT_OK) == (*message == '\0'));
    exposure->is_dropping = false;
    if (status == PLAIT_OK) {
        application_free(exposure->application, exposure->memory, exposure->in_heap);
        exposure->memory = NULL;
    }
}

void application_drop(struct application *application)
{
    struct exposure *exposure = take_exposure(application);
    double timeout = take_byte(application->input) % 2 * 0.01;
    if (exposure->memory == NULL || exposure->is_dropping)
        return;
    exposure->is_dropping = true;
    REQUIRE(plait_window_drop(application->worker, &exposure->window,
                              PLAIT_WITH(.timeout = timeout, .on_complete = on_dropped,
                                         .context = exposure)) == PLAIT_OK);
}

void application_forget_windows(struct application *application)
{
    for (size_t i = 0; i < EXPOSURES; i++) {
        REQUIRE(!application->exposures[i].is_dropping);
        if (!application->exposures[i].in_heap)
            free(application->exposures[i].memory);
    }
}
