/* The conformance suite under Criterion, at a small scale: a process for each check. */
#include "check.h"

#include <criterion/criterion.h>
#include <criterion/parameterized.h>

static void free_numbers(struct criterion_test_params *params) {
    cr_free(params->params);
}

ParameterizedTestParameters(conformance, on_cpu) {
    int count;
    checks_all(&count);
    int *numbers = cr_malloc((size_t)count * sizeof *numbers);
    for (int i = 0; i < count; i++)
        numbers[i] = i;
    return cr_make_param_array(int, numbers, (size_t)count, free_numbers);
}

ParameterizedTest(const int *number, conformance, on_cpu) {
    int count;
    const check *c = &checks_all(&count)[*number];
    trial_run((trial_settings){.device = "cpu", .scale = 0.1, .seed = 2}, c->body, c->kind);
    if (trial.verdict == SKIPPED) cr_skip_test("%s: %s", c->name, trial.message);
    cr_assert_eq(trial.verdict, PASSED, "%s: %s", c->name, trial.message);
}
