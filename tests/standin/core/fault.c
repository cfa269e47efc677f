#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "standin.h"

typedef struct fault {
    struct fault *next;
    const char *kind, *op, *once;
    int rank, ranks; /* -1 for any */
    uint64_t from, to, skip;
    double factor;
} fault;

static fault *faults;
static _Thread_local int own_ranks = -1, own_rank = -1;

static void set(fault *fault, const char *key, const char *value) {
    uint64_t number = strtoull(value, NULL, 10);
    if (!strcmp(key, "rank")) fault->rank = number;
    else if (!strcmp(key, "ranks")) fault->ranks = number;
    else if (!strcmp(key, "op")) fault->op = value;
    else if (!strcmp(key, "bytes") || !strcmp(key, "device")) fault->from = fault->to = number;
    else if (!strcmp(key, "from")) fault->from = number;
    else if (!strcmp(key, "to")) fault->to = number;
    else if (!strcmp(key, "skip")) fault->skip = number;
    else if (!strcmp(key, "once")) fault->once = value;
    else if (!strcmp(key, "factor")) fault->factor = atof(value);
    else {
        fprintf(stderr, "STANDIN_FAULT has the unknown key %s\n", key);
        abort();
    }
}

__attribute__((constructor)) static void read_faults(void) {
    const char *given = getenv("STANDIN_FAULT");
    for (char *rest = given ? strdup(given) : NULL, *text; (text = strsep(&rest, ";"));) {
        fault *new = malloc(sizeof *new);
        *new = (fault){faults, strsep(&text, ","), .rank = -1, .ranks = -1, .to = -1, .factor = 1};
        for (char *value; (value = strsep(&text, ","));) {
            char *key = strsep(&value, "=");
            set(new, key, value ? value : "");
        }
        faults = new;
    }
}

static bool claim(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file >= 0 && !close(file);
}

double standin_fault(const char *kind, const char *op, uint64_t bytes) {
    for (fault *each = faults; each; each = each->next) {
        if (strcmp(each->kind, kind) || bytes < each->from || bytes > each->to) continue;
        if (each->op && (!op || strcmp(each->op, op))) continue;
        if (each->rank >= 0 && each->rank != own_rank) continue;
        if (each->ranks >= 0 && each->ranks != own_ranks) continue;
        if (each->skip) each->skip--;
        else if (!each->once || claim(each->once)) return each->factor;
    }
    return 0;
}

void standin_fault_set_rank(int ranks, int rank) {
    own_ranks = ranks;
    own_rank = rank;
}

void standin_crash(void) {
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
    abort();
}

void standin_hang(void) {
    for (;;) pause();
}
