/* Prints what PMIx says about this rank, once all ranks have met. */
#include <pmix.h>

#include <stdio.h>
#include <stdlib.h>

static pmix_value_t *get(pmix_proc_t process, pmix_rank_t rank, const char *key)
{
    pmix_value_t *value;
    process.rank = rank;
    if (PMIx_Get(&process, key, NULL, 0, &value) == PMIX_SUCCESS)
        return value;
    fprintf(stderr, "FAIL: PMIx has no %s\n", key);
    exit(1);
}

static unsigned number(pmix_proc_t process, pmix_rank_t rank, const char *key)
{
    pmix_value_t *value = get(process, rank, key);
    unsigned result = value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
    PMIX_VALUE_RELEASE(value);
    return result;
}

int main(void)
{
    pmix_proc_t self;
    if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS || PMIx_Fence(NULL, 0, NULL, 0) != PMIX_SUCCESS)
        return 1;
    pmix_value_t *host = get(self, self.rank, PMIX_HOSTNAME);
    printf("%u/%u local %u/%u node %u %s program %u\n", self.rank,
           number(self, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE),
           number(self, self.rank, PMIX_LOCAL_RANK),
           number(self, PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE), number(self, self.rank, PMIX_NODEID),
           host->data.string, number(self, self.rank, PMIX_APPNUM));
    PMIX_VALUE_RELEASE(host);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
