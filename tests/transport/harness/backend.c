/* Which backend the environment has chosen. */
#include "harness.h"

bool over_network(void)
{
    const char *transport = getenv("PLAIT_TRANSPORT");
    return transport && !strstr(transport, "shm") && strcmp(transport, "auto") != 0;
}

bool over(const char *name)
{
    const char *transport = getenv("PLAIT_TRANSPORT"), *provider = getenv("PLAIT_PROVIDER");
    return (transport && strcmp(transport, name) == 0) || (provider && strcmp(provider, name) == 0);
}

int repeats(int over_shm)
{
    return over_network() ? (over_shm + 4) / 5 : over_shm;
}

void need_shm(const char *reason)
{
    if (over_network())
        check_skip(reason);
}

void need_network(void)
{
    if (!over_network())
        check_skip("this is about networks, and PLAIT_TRANSPORT names none");
}

void load_backend(void)
{
    plait_key key;
    CHECK_OK(plait_key_generate(&key));
    CHECK_OK(plait_worker_destroy(create_worker(NULL, &key), NULL));
}
