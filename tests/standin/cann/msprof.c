/* msprof, which exports one PROF folder that profiler.c wrote, or each of those in a folder.
 * Like the real one it numbers the calls only now, so
 * a lost record leaves no gap; and it fails after printing its help. */
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cann.h"

#define SLICE_CALLS 40

#ifdef OLD_LAYOUT
#define HEADER "Model ID,Op Name,Task Type,Task Start Time(us),Task Duration(us),Block Dim\n"
#define ROW "0,%s,HCCL,%" PRId64 ".%03d,%.3f,0\n"
#else
#define HEADER "Device_id,Input Shapes,Op Name,Task Start Time(us),Task Duration(us),Task Type\r\n"
#define ROW "0,\"1,2\",%s,\"%" PRId64 ".%03d\t\",%.3f,COMMUNICATION\r\n"
#endif

static const char *const OPS[] = {"allReduce", "allGather", "reduceScatter", "alltoallv",
                                  "broadcast", "reduce",    "batchSendRecv"};

static void row(FILE *table, const char *name, int64_t start_ns, uint64_t duration_ns) {
    fprintf(table, ROW, name, start_ns / 1000, (int)(start_ns % 1000), duration_ns / 1e3);
}

static FILE *open_slice(int slice) {
    char name[96];
    snprintf(name, sizeof name, "mindstudio_profiler_output/op_summary_slice_%d_1.csv", slice);
    FILE *table = fopen(name, "w");
    fputs(HEADER, table);
    return table;
}

/* In the current folder. */
static void export_raw(FILE *raw) {
    const char *mode = getenv("HCCL_OP_EXPANSION_MODE");
    uint64_t aiv_limit = mode && !strcmp(mode, "AIV") ? 512 << 10 : 0;
    mkdir("mindstudio_profiler_output", 0750);
    FILE *table = open_slice(0), *timeline = fopen("mindstudio_profiler_output/msprof_1.json", "w");
    fputs("[{\"name\": \"process_name\", \"args\": {\"name\": \"Communication\"}}", timeline);
    int op, rows = 0, call = -1;
    int64_t start_ns, last_ns = 0;
    uint64_t bytes, duration_ns;
    char name[64];
    while (fscanf(raw, "%d %" SCNu64 " %" SCNd64 " %" SCNu64, &op, &bytes, &start_ns, &duration_ns) == 4) {
        if (rows && rows % SLICE_CALLS == 0) {
            fclose(table);
            table = open_slice(rows / SLICE_CALLS);
        }
        rows++;
        call += start_ns > last_ns;
        last_ns = start_ns;
        if (op == STANDIN_PROJECTION) {
            row(table, "aclnnMm_MatMulV2", start_ns, duration_ns);
            continue;
        }
        const char *op_name = op == CANN_PLAIN_ALL_TO_ALL ? "alltoall" : OPS[op];
        snprintf(name, sizeof name, "hcom_%s__503_%d_1", op_name, call);
        row(table, name, start_ns, duration_ns);
        /* Made up: HCCL_ALGO is never obeyed. */
        fprintf(timeline, ", {\"name\": \"%s\", \"args\": {\"alg_type\": \"%s\"}}", name,
                bytes < 64 << 10 ? "MESH-HD" : "MESH-RING");
        snprintf(name, sizeof name, bytes <= aiv_limit ? "hcom_%s_AivKernel" : "%sAicpuKernel_503_0_1",
                 op_name);
        row(table, name, start_ns, 2 * duration_ns);
    }
    fclose(table);
    fputs("]", timeline);
    fclose(timeline);
    if (rows <= SLICE_CALLS)
        rename("mindstudio_profiler_output/op_summary_slice_0_1.csv",
               "mindstudio_profiler_output/op_summary_1.csv");
}

static int fail(const char *why) {
    fprintf(stderr, "[ERROR] %s\n", why);
    return 255;
}

static bool is_safe(const char *folder) {
    struct stat status;
    return !lstat(folder, &status) && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static int export_folder(const char *folder) {
    if (chdir(folder)) return fail("cannot enter the folder");
    /* Without host data the real one succeeds too, and writes no op_summary. */
    if (access("host", F_OK)) return 0;
    FILE *raw = fopen("host/raw", "r");
    if (!raw) return fail("the host data is incomplete");
    export_raw(raw);
    fclose(raw);
    return 0;
}

int main(int count, char **arguments) {
    if (count != 3 || strcmp(arguments[1], "--export=on") || strncmp(arguments[2], "--output=", 9))
        return fail("usage: msprof --export=on --output=FOLDER");
    cann_log("export");
    puts("[INFO] the stand-in begins to export");
    fflush(stdout);
    if (standin_fault("msprof_hang", NULL, 0)) {
        /* The real one waits for a Python process. */
        if (!fork()) cann_log("script hangs");
        standin_hang();
    }
    if (standin_fault("msprof_fail", NULL, 0)) return fail("injected export error");
    if (standin_fault("msprof_idle", NULL, 0)) return 0;

    const char *folder = arguments[2] + 9;
    if (!is_safe(folder)) return fail("the folder is missing, a link, or writable by others");
    char pattern[4200];
    snprintf(pattern, sizeof pattern, "%s/PROF_*", folder);
    glob_t inside;
    if (glob(pattern, 0, NULL, &inside)) return export_folder(folder);
    int status = 0;
    for (size_t at = 0; at < inside.gl_pathc && !status; at++) status = export_folder(inside.gl_pathv[at]);
    globfree(&inside);
    return status;
}
