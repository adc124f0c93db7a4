/* Simulated annealing for the job shop: solver INSTANCE SEED SECONDS
 *
 * It reads OR-Library's layout, and prints one JSON line for each improvement. That is all that Incumbent needs.
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int jobs, machines, size;
static int *machine, *duration, *start, *step, *job_free, *machine_free;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static int next_number(FILE *file) {
    int number;
    while (fscanf(file, "%d", &number) != 1) /* Skip a comment. */
        if (fscanf(file, "%*[^\n]") == EOF) {
            fputs("the instance ends too early\n", stderr);
            exit(1);
        }
    return number;
}

/* Each entry of `order` is a job, whose next operation starts as early as it can. */
static int makespan(const int *order) {
    int end = 0;
    memset(step, 0, jobs * sizeof(int));
    memset(job_free, 0, jobs * sizeof(int));
    memset(machine_free, 0, machines * sizeof(int));
    for (int i = 0; i < size; i++) {
        int job = order[i], op = job * machines + step[job]++, m = machine[op];
        start[op] = job_free[job] > machine_free[m] ? job_free[job] : machine_free[m];
        job_free[job] = machine_free[m] = start[op] + duration[op];
        if (job_free[job] > end) end = job_free[job];
    }
    return end;
}

static void move(int *order, int from, int to) {
    int job = order[from];
    if (from < to) memmove(order + from, order + from + 1, (to - from) * sizeof(int));
    else memmove(order + to + 1, order + to, (from - to) * sizeof(int));
    order[to] = job;
}

int main(int argc, char **argv) {
    FILE *file = argc == 4 ? fopen(argv[1], "r") : NULL;
    if (!file) return fputs("usage: solver INSTANCE SEED SECONDS\n", stderr), 2;
    double began = now(), seconds = atof(argv[3]), spent = 0;
    srand(atoi(argv[2]));
    jobs = next_number(file), machines = next_number(file), size = jobs * machines;
    int *order, **arrays[] = {&order, &machine, &duration, &start, &step, &job_free, &machine_free};
    for (int i = 0; i < 7; i++) *arrays[i] = calloc(size, sizeof(int));
    for (int op = 0; op < size; op++) {
        machine[op] = next_number(file), duration[op] = next_number(file);
        order[op] = op % jobs;
    }

    int current = 1 << 30, best = current;
    for (long evaluations = 1; spent < 1; evaluations++) {
        if (evaluations % 64 == 0) spent = (now() - began) / seconds;
        int from = rand() % size, to = rand() % size;
        move(order, from, to);
        int value = makespan(order);
        double temperature = 20 * pow(0.05, spent);
        if (value > current - temperature * log((rand() + 1.0) / (RAND_MAX + 1.0))) move(order, to, from);
        else current = value;
        if (value < best) {
            printf("{\"objective\": %d, \"evaluations\": %ld, \"solution\": [", best = value, evaluations);
            for (int op = 0; op < size; op++) printf(op ? ",%d" : "%d", start[op]);
            puts("]}");
        }
    }
    return 0;
}
