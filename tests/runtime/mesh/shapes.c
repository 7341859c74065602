/* What particular strings mean, and what is said about malformed ones. */
#include "mesh/algebra/shape.h"
#include "support/unit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

#define LONGEST_NAME "a23456789012345678901234567890123456789012345678901234567890123"
#define SIXTEEN_STARS "a=*,b=*,c=*,d=*,e=*,f=*,g=*,h=*,i=*,j=*,k=*,l=*,m=*,n=*,o=*,p=*"

struct refusal {
    const char *first;
    const char *second;
    plait_status status;
    const char *words;
};

static struct problem problem;

static void succeeds(plait_status status)
{
    if (status != PLAIT_OK)
        fail_msg("%s: %s", plait_status_name(status), problem.text);
}

static void is_refused(plait_status status, const struct refusal *expected)
{
    if (status != expected->status || !strstr(problem.text, expected->words))
        fail_msg("\"%s\" gave %s (%s), not %s (%s)", expected->first, plait_status_name(status),
                 problem.text, plait_status_name(expected->status), expected->words);
}

static struct shape shape_of(int size, const char *text)
{
    struct shape shape;
    succeeds(shape_create(&shape, size, text, &problem));
    return shape;
}

/* Compares with "dp=2: 0 4", and releases the shape. */
static void has_members(struct shape *shape, const char *expected)
{
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    struct shape_words words = shape_describe(shape);
    fprintf(stream, "%s:", words.text);
    for (int i = 0; i < shape_size(shape); i++)
        fprintf(stream, " %d", layout_rank(&shape->layout, i));
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
    shape_release(shape);
}

static void shapes_are_read(void **state)
{
    (void)state;
    static const struct {
        int size;
        const char *text, *means;
    } cases[] = {
        {8, " dp = 2 ,\ttp = 4\n", "dp=2,tp=4"},
        {8192, "a=4k,b=*", "a=4096,b=2"},
        {8192, "a=*,b=4 KiB", "a=2,b=4096"},
        {1, "y=*,x=*", "y=1,x=1"},
        {7, "y=*,x=*", "y=7,x=1"},
        {72, "y=*,x=*", "y=9,x=8"},
        {48, "a=*,b=2,c=*", "a=6,b=2,c=4"},
        {360, "z=*,y=*,x=*", "z=9,y=8,x=5"},
        {INT_MAX, "y=*,x=*", "y=2147483647,x=1"},
        {2095133040, "y=*,x=*", "y=46189,x=45360"},
        {4, "_=1,A1=2,a1=2", "_=1,A1=2,a1=2"},
        {2, LONGEST_NAME "=2", LONGEST_NAME "=2"},
        {1 << 17, SIXTEEN_STARS, "a=4,b=2,c=2,d=2,e=2,f=2,g=2,h=2,i=2,j=2,k=2,l=2,m=2,n=2,o=2,p=2"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct shape shape = shape_of(cases[i].size, cases[i].text);
        struct shape_words words = shape_describe(&shape);
        assert_string_equal(words.text, cases[i].means);
    }
}

static void malformed_shapes_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "an entry is empty"},
        {"dp=8,", "an entry is empty"},
        {"dp=2,,tp=4", "an entry is empty"},
        {"8", "\"8\" is not one name and one value"},
        {"dp=", "\"dp=\" is not one name"},
        {"=8", "\"=8\" is not one name"},
        {"dp=2 tp=4", "write a list like \"dp=2,tp=*\""},
        {"2d=8", "\"2d\" is not a name"},
        {"d p=8", "\"d p\" is not a name"},
        {"%s%n=8", "\"%s%n\" is not a name"},
        {"\xc3\xa9=8", "is not a name"},
        {LONGEST_NAME "4=8", "longer than 63"},
        {"dp=2,dp=4", "two dimensions would be named dp"},
        {"dp=two", "\"two\" is not a whole number"},
        {"dp=8x", "\"8x\" is not a whole number"},
        {"dp=8.5", "\"8.5\" is not a whole number"},
        {"dp=**", "\"**\" is not a whole number"},
        {"dp=0:8", "\"0:8\" is not a whole number"},
        {"dp=-2,tp=-4", "-2 is negative"},
        {"dp=0,tp=*", "from 1 to 2147483647, or *, not 0"},
        {"dp=2,tp=2", "multiply to 4, not 8"},
        {"dp=3,tp=*", "multiply to 3, which does not divide 8"},
        {"dp=16,tp=*", "multiply to 16, which does not divide 8"},
        {SIXTEEN_STARS ",q=1", "at most 16 dimensions"},
        /* The first three of these are 8 once they have wrapped round. */
        {"dp=4294967304", "not 4294967304"},
        {"dp=18446744073709551624", "below 2^64"},
        {"dp=8,tp=641,pp=6700417", "overflows"},
        {"dp=64k,tp=64k,pp=*", "overflows"},
        {"dp=2g", "not 2g"},
        {"dp=16777216t", "below 2^64"},
        {"dp=8" LONGEST_NAME, "is not a whole number"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct shape shape;
        is_refused(shape_create(&shape, 8, cases[i][0], &problem),
                   &(struct refusal){cases[i][0], NULL, PLAIT_ERR_INVALID, cases[i][1]});
    }
}

static void selections_are_read(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "dp=2,tp=4: 0 1 2 3 4 5 6 7"},
        {"dp=:,tp=::", "dp=2,tp=4: 0 1 2 3 4 5 6 7"},
        {"dp=1", "tp=4: 4 5 6 7"},
        {"dp=1:2", "dp=1,tp=4: 4 5 6 7"},
        {" tp = 1 : : 2 , dp = 1 ", "tp=2: 5 7"},
        {"tp=0:4:3", "dp=2,tp=2: 0 3 4 7"},
        {"tp=2:4k", "dp=2,tp=2: 2 3 6 7"},
        {"tp=1:1t:1t", "dp=2,tp=1: 1 5"},
        {"tp=::18446744073709551615", "dp=2,tp=1: 0 4"},
        {"tp=2,dp=1", "(one point): 6"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct shape shape = shape_of(8, "dp=2,tp=4");
        succeeds(shape_slice(&shape, cases[i][0], &problem));
        has_members(&shape, cases[i][1]);
    }
}

static void malformed_selections_are_refused(void **state)
{
    (void)state;
    static const struct refusal cases[] = {
        {"pp=0", NULL, PLAIT_ERR_NOT_FOUND, "no dimension \"pp\""},
        {"t=0", NULL, PLAIT_ERR_NOT_FOUND, "no dimension \"t\""},
        {"tp=4", NULL, PLAIT_ERR_RANGE, "4 is outside tp, which runs from 0 to 3"},
        {"tp=4294967296", NULL, PLAIT_ERR_RANGE, "4294967296 is outside tp"},
        {"tp=2:2", NULL, PLAIT_ERR_RANGE, "2:2 takes nothing of tp"},
        {"tp=3:1", NULL, PLAIT_ERR_RANGE, "takes nothing"},
        {"tp=:0", NULL, PLAIT_ERR_RANGE, "takes nothing"},
        {"tp=4:9", NULL, PLAIT_ERR_RANGE, "takes nothing"},
        {"tp=4g:", NULL, PLAIT_ERR_RANGE, "takes nothing"},
        {"tp=-1", NULL, PLAIT_ERR_INVALID, "-1 is negative"},
        {"tp=-2:", NULL, PLAIT_ERR_INVALID, "-2 is negative"},
        {"tp=:-1", NULL, PLAIT_ERR_INVALID, "-1 is negative"},
        {"tp=::-1", NULL, PLAIT_ERR_INVALID, "-1 is negative"},
        {"tp=::0", NULL, PLAIT_ERR_INVALID, "step along tp is 0"},
        {"tp=0:4:1:", NULL, PLAIT_ERR_INVALID, "more parts than begin:end:step"},
        {"tp=*", NULL, PLAIT_ERR_INVALID, "\"*\" is not a whole number"},
        {"tp=0-2", NULL, PLAIT_ERR_INVALID, "\"0-2\" is not a whole number"},
        {"tp=18446744073709551616", NULL, PLAIT_ERR_INVALID, "below 2^64"},
        {"tp", NULL, PLAIT_ERR_INVALID, "not one name and one value"},
        {"tp=", NULL, PLAIT_ERR_INVALID, "not one name and one value"},
        {"tp=1,", NULL, PLAIT_ERR_INVALID, "an entry is empty"},
        {"tp=1,tp=1", NULL, PLAIT_ERR_INVALID, "tp is named twice"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct shape shape = shape_of(8, "dp=2,tp=4");
        is_refused(shape_slice(&shape, cases[i].first, &problem), &cases[i]);
    }
}

static void malformed_splits_are_refused(void **state)
{
    (void)state;
    static const struct refusal cases[] = {
        {"pp", "a=1", PLAIT_ERR_NOT_FOUND, "no dimension \"pp\""},
        {"", "a=1", PLAIT_ERR_INVALID, "is missing"},
        {"dp,tp", "a=8", PLAIT_ERR_INVALID, "one dimension, not 2"},
        {"tp", "a=2,b=4", PLAIT_ERR_INVALID, "multiply to 8, not 4"},
        {"tp", "a=3,b=*", PLAIT_ERR_INVALID, "does not divide 4"},
        {"tp", "a,b", PLAIT_ERR_INVALID, "not one name and one value"},
        {"tp", "dp=2,b=2", PLAIT_ERR_INVALID, "would be named dp"},
        {"tp", SIXTEEN_STARS, PLAIT_ERR_INVALID, "at most 16 dimensions"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct shape shape = shape_of(8, "dp=2,tp=4");
        is_refused(shape_split(&shape, cases[i].first, cases[i].second, &problem), &cases[i]);
    }
}

static void malformed_flattenings_are_refused(void **state)
{
    (void)state;
    static const struct refusal cases[] = {
        {"dp,pp", "all", PLAIT_ERR_NOT_FOUND, "no dimension \"pp\""},
        {"dp,dp", "all", PLAIT_ERR_INVALID, "dp is named twice"},
        {"dp,", "all", PLAIT_ERR_INVALID, "is missing"},
        {"", "all", PLAIT_ERR_INVALID, "is missing"},
        {"tp,dp", "", PLAIT_ERR_INVALID, "\"\" is not a name"},
        {"tp,dp", "a,b", PLAIT_ERR_INVALID, "\"a,b\" is not a name"},
        {"tp", "dp", PLAIT_ERR_INVALID, "would be named dp"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct shape shape = shape_of(8, "dp=2,tp=4");
        is_refused(shape_flatten(&shape, cases[i].first, cases[i].second, &problem), &cases[i]);
    }
}

static void malformed_renamings_are_refused(void **state)
{
    (void)state;
    static const struct refusal cases[] = {
        {"pp=a", NULL, PLAIT_ERR_NOT_FOUND, "no dimension \"pp\""},
        {"dp=a,a=b", NULL, PLAIT_ERR_NOT_FOUND, "no dimension \"a\""},
        {"dp=a,dp=b", NULL, PLAIT_ERR_INVALID, "dp is named twice"},
        {"dp=tp", NULL, PLAIT_ERR_INVALID, "would be named tp"},
        {"dp=a,tp=a", NULL, PLAIT_ERR_INVALID, "would be named a"},
        {"dp=2", NULL, PLAIT_ERR_INVALID, "\"2\" is not a name"},
        {"dp", NULL, PLAIT_ERR_INVALID, "like \"host=dp,gpu=tp\""},
        {"", NULL, PLAIT_ERR_INVALID, "an entry is empty"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct shape shape = shape_of(8, "dp=2,tp=4");
        is_refused(shape_rename(&shape, cases[i].first, &problem), &cases[i]);
    }
}

static void any_slice_flattens(void **state)
{
    (void)state;
    static const struct {
        const char *selection, *dims;
        bool one_grid;
        const char *members;
    } cases[] = {
        {"a=0:1,b=0:4", NULL, true, "n=4: 0 1 2 3"},
        {"b=1::2", NULL, true, "n=8: 1 3 5 7 9 11 13 15"},
        {"b=5:6", "b,a", true, "n=2: 5 13"},
        {"a=1,b=2", NULL, true, "n=1: 10"},
        {"b=0:8:3", NULL, false, "n=6: 0 3 6 8 11 14"},
        {"b=:3", "b,a", false, "n=6: 0 8 1 9 2 10"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct shape shape = shape_of(16, "a=2,b=8");
        succeeds(shape_slice(&shape, cases[i].selection, &problem));
        succeeds(shape_flatten(&shape, cases[i].dims, "n", &problem));
        assert_int_equal(shape.layout.below == NULL, cases[i].one_grid);
        has_members(&shape, cases[i].members);
    }
}

static void hosts_are_tiled(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"aaaaaaaa", "y=2,x=4", "y=2,x=4: 0 1 2 3 4 5 6 7"},
        {"abcdefgh", "y=2,x=4", "y=2,x=4: 0 1 2 3 4 5 6 7"},
        {"aabbccdd", "y=2,x=4", "y=2,x=4: 0 1 2 3 4 5 6 7"},
        {"aaaabbbb", "y=2,x=4", "y=2,x=4: 0 1 4 5 2 3 6 7"},
        {"babababa", "y=2,x=4", "y=2,x=4: 0 2 1 3 4 6 5 7"},
        {"abbabaab", "y=2,x=4", "y=2,x=4: 0 3 1 2 5 6 4 7"},
        {"aaaaaaaabbbb", "y=2,x=6", "y=2,x=6: 0 1 4 5 8 9 2 3 6 7 10 11"},
        {"abaabc", "y=3,x=2", "y=3,x=2: 0 2 3 1 4 5"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        int host[16], size = (int)strlen(cases[i][0]);
        for (int member = 0; member < size; member++)
            host[member] = cases[i][0][member] - 'a';
        struct shape shape = shape_of(size, cases[i][1]);
        succeeds(shape_tile(&shape, host, &problem));
        has_members(&shape, cases[i][2]);
    }
}

static void tiling_refuses_more_cuts_than_a_grid_holds(void **state)
{
    (void)state;
    static int host[1 << 18];
    for (size_t i = 0; i < LENGTH(host); i++)
        host[i] = (int)(i >> 9);
    struct shape shape = shape_of(1 << 18, "a=4,b=4,c=4,d=4,e=4,f=4,g=4,h=4,i=4");
    is_refused(shape_tile(&shape, host, &problem),
               &(struct refusal){"4^9", NULL, PLAIT_ERR_UNSUPPORTED, "flatten some"});
    shape_release(&shape);
}

/* These would take gigabytes as lists, and their strides overflow if they are multiplied blindly.
 */
static void the_largest_meshes_work(void **state)
{
    (void)state;
    struct shape shape = shape_of(INT_MAX, "n=*");
    assert_int_equal(shape_neighbor(&shape, INT_MAX - 1, 0, INT_MAX, true), INT_MAX - 1);
    assert_int_equal(shape_neighbor(&shape, INT_MAX - 1, 0, INT_MAX, false), NOWHERE);
    assert_int_equal(shape_neighbor(&shape, 0, 0, INT_MIN, true), INT_MAX - 1);
    succeeds(shape_slice(&shape, "n=::2147483646", &problem));
    succeeds(shape_split(&shape, "n", "a=1,b=2", &problem));
    assert_int_equal(layout_find(&shape.layout, INT_MAX - 1), 1);
    has_members(&shape, "a=1,b=2: 0 2147483646");

    shape = shape_of(1 << 30, "y=32k,x=32k");
    succeeds(shape_slice(&shape, "x=1:", &problem));
    succeeds(shape_flatten(&shape, "x,y", "n", &problem));
    assert_int_equal(layout_find(&shape.layout, (1 << 30) - 1), shape_size(&shape) - 1);
    assert_int_equal(layout_find(&shape.layout, 1 << 29), NOWHERE);
    succeeds(shape_slice(&shape, "n=32767:32769", &problem));
    has_members(&shape, "n=2: 1073709057 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_are_read),
        cmocka_unit_test(malformed_shapes_are_refused),
        cmocka_unit_test(selections_are_read),
        cmocka_unit_test(malformed_selections_are_refused),
        cmocka_unit_test(malformed_splits_are_refused),
        cmocka_unit_test(malformed_flattenings_are_refused),
        cmocka_unit_test(malformed_renamings_are_refused),
        cmocka_unit_test(any_slice_flattens),
        cmocka_unit_test(hosts_are_tiled),
        cmocka_unit_test(tiling_refuses_more_cuts_than_a_grid_holds),
        cmocka_unit_test(the_largest_meshes_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
