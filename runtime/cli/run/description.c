#include "cli/run/description.h"

#include "cli/cli.h"

#include <pmix.h>
#include <pmix_server.h>

#include <stdio.h>
#include <stdlib.h>

static void require(pmix_status_t status)
{
    if (status != PMIX_SUCCESS)
        die(EXIT_FAILURE, "cannot describe the job to PMIx: %s", PMIx_Error_string(status));
}

static void add(void *list, const char *key, const void *value, pmix_data_type_t type)
{
    require(PMIx_Info_list_add(list, key, value, type));
}

static void add_count(void *list, const char *key, int count)
{
    add(list, key, &(uint32_t){(uint32_t)count}, PMIX_UINT32);
}

static void add_rank(void *list, const char *key, int rank)
{
    add(list, key, &(pmix_rank_t){(pmix_rank_t)rank}, PMIX_PROC_RANK);
}

/* Releases the list. */
static pmix_data_array_t to_array(void *list)
{
    pmix_data_array_t array = {0};
    require(PMIx_Info_list_convert(list, &array));
    PMIx_Info_list_release(list);
    return array;
}

static void add_section(void *list, const char *key, void *section)
{
    pmix_data_array_t array = to_array(section);
    add(list, key, &array, PMIX_DATA_ARRAY);
    PMIX_DATA_ARRAY_DESTRUCT(&array);
}

/* "host0,host1" */
static void print_hosts(FILE *to, const struct plan *plan)
{
    for (int host = 0; host < plan->hosts; host++) {
        char *name = plan_host_name(plan, host);
        fprintf(to, "%s%s", host ? "," : "", name);
        free(name);
    }
}

/* "0,1;2,3" */
static void print_ranks_by_host(FILE *to, const struct plan *plan)
{
    fputc('0', to);
    for (int rank = 1; rank < plan->ranks; rank++) {
        bool same_host = plan_host_of(plan, rank) == plan_host_of(plan, rank - 1);
        fprintf(to, "%c%d", same_host ? ',' : ';', rank);
    }
}

static void add_map(void *list, const char *key, const struct plan *plan,
                    void (*print)(FILE *, const struct plan *),
                    pmix_status_t (*encode)(const char *, char **))
{
    char *text, *map;
    size_t length;
    FILE *stream = allocated(open_memstream(&text, &length));
    print(stream, plan);
    fclose(stream);
    require(encode(allocated(text), &map));
    add(list, key, map, PMIX_REGEX);
    free(map);
    free(text);
}

static void *describe_program(const struct plan *plan, int index)
{
    void *list = allocated(PMIx_Info_list_start());
    add_count(list, PMIX_APPNUM, index);
    add_count(list, PMIX_APP_SIZE, plan->programs[index].ranks);
    add_rank(list, PMIX_APPLDR, plan->programs[index].first_rank);
    return list;
}

static void *describe_rank(const struct plan *plan, int rank)
{
    const struct program *program = plan_program_of(plan, rank);
    int host = plan_host_of(plan, rank);
    uint16_t local_rank = (uint16_t)(rank - plan_first_rank_on(plan, host));
    char *host_name = plan_host_name(plan, host);

    void *list = allocated(PMIx_Info_list_start());
    add_rank(list, PMIX_RANK, rank);
    add_count(list, PMIX_APPNUM, (int)(program - plan->programs));
    add_rank(list, PMIX_APP_RANK, rank - program->first_rank);
    add(list, PMIX_LOCAL_RANK, &local_rank, PMIX_UINT16);
    add(list, PMIX_NODE_RANK, &local_rank, PMIX_UINT16);
    add_count(list, PMIX_NODEID, host);
    add(list, PMIX_HOSTNAME, host_name, PMIX_STRING);
    free(host_name);
    return list;
}

pmix_data_array_t describe_job(const char *name, const struct plan *plan, const char *folder)
{
    void *list = allocated(PMIx_Info_list_start());
    add(list, PMIX_JOBID, name, PMIX_STRING);
    add_count(list, PMIX_JOB_SIZE, plan->ranks);
    add_count(list, PMIX_UNIV_SIZE, plan->ranks);
    add_count(list, PMIX_MAX_PROCS, plan->ranks);
    add_count(list, PMIX_JOB_NUM_APPS, plan->program_count);
    add(list, PMIX_TMPDIR, folder, PMIX_STRING);
    add(list, PMIX_NSDIR, folder, PMIX_STRING);
    add(list, PMIX_TDIR_RMCLEAN, &(bool){true}, PMIX_BOOL);
    add_map(list, PMIX_NODE_MAP, plan, print_hosts, PMIx_generate_regex);
    add_map(list, PMIX_PROC_MAP, plan, print_ranks_by_host, PMIx_generate_ppn);
    for (int index = 0; index < plan->program_count; index++)
        add_section(list, PMIX_APP_INFO_ARRAY, describe_program(plan, index));
    for (int rank = 0; rank < plan->ranks; rank++)
        add_section(list, PMIX_PROC_DATA, describe_rank(plan, rank));
    return to_array(list);
}
