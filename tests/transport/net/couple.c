#include "couple.h"

const char *over_faulty(const char *settings)
{
    static char text[1024];
    const char *build = getenv("TEST_BUILD");
    snprintf(text, sizeof text, "log=none transport=%s/tests/transport/net/.libs/faulty.so %s",
             build != NULL ? build : ".", settings);
    return text;
}

static void count_gone(void *count, plait_endpoint *endpoint)
{
    (void)endpoint;
    ++*(unsigned *)count;
}

void couple_create(couple *both, const char *first_settings, const char *second_settings)
{
    need_cross_memory();
    *both = (couple){0};
    CHECK_OK(plait_key_generate(&both->key));
    for (int i = 0; i < 2; i++) {
        plait_worker_params params = {.size = sizeof params,
                                      .settings = over_faulty(i ? second_settings : first_settings),
                                      .key = &both->key,
                                      .on_peer_gone = count_gone,
                                      .context = &both->peers_gone[i]};
        CHECK_OK(plait_worker_create(&params, &both->workers[i]));
    }
    for (int i = 0; i < 2; i++)
        CHECK_OK(plait_endpoint_open(both->workers[i], plait_worker_address(both->workers[!i]),
                                     "the peer", &both->peers[i]));
}

void couple_destroy(couple *both)
{
    if (both->workers[1] != NULL)
        CHECK_OK(plait_worker_start_thread(both->workers[1]));
    for (int i = 0; i < 2; i++)
        CHECK_OK(plait_worker_destroy(both->workers[i], NULL));
}

void couple_progress(couple *both)
{
    for (int i = 0; i < 2; i++)
        plait_worker_progress(both->workers[i]);
}

plait_status couple_wait(couple *both, plait_request *request)
{
    for (bool done = false;; couple_progress(both)) {
        plait_status status = plait_test(request, &done);
        if (done)
            return status;
    }
}

plait_status couple_pass(couple *both, size_t bytes)
{
    plait_request *send, *receive;
    char *out = filled(bytes, bytes), *in = blank(bytes);
    CHECK_OK(plait_tag_send(both->peers[0], out, bytes, TAG(1), PLAIT_WITH(.request = &send)));
    CHECK_OK(plait_tag_recv(both->workers[1], both->peers[1], in, bytes, TAG(1), NULL,
                            PLAIT_WITH(.request = &receive)));
    couple_wait(both, send);
    plait_status status = couple_wait(both, receive);
    if (status == PLAIT_OK)
        CHECK_FILLED(in, bytes, bytes);
    CHECK(is_untouched(in + bytes, GUARD_BYTES));
    free(out);
    free(in);
    return status;
}

plait_counters counters_of(plait_worker *worker)
{
    plait_counters counters = {.size = sizeof counters};
    CHECK_OK(plait_worker_counters(worker, &counters));
    return counters;
}

plait_path path_of(plait_endpoint *endpoint)
{
    plait_path path = {.size = sizeof path};
    CHECK_OK(plait_endpoint_path(endpoint, &path));
    return path;
}
