# shellcheck shell=bash
# A second NCCL, one that traces, and YALI's benchmark.
place /opt/nccl-new/lib "$STANDINS/nvidia/nccl-23207"
place /opt/nccl-trace/lib "$STANDINS/nvidia/nccl-22705-trace"
printf '#!/bin/sh\necho 12.5 us/call\n' >benchmark_yali
chmod +x benchmark_yali
