# shellcheck shell=bash
# The log of that command, cut to one size.
{
    echo '# Collective test starting: all_reduce_perf'
    for rank in {0..7}; do echo "#  Rank $rank Group 0 Pid 9 on node device $rank [0x3b] GPU"; done
    echo '#      out-of-place      in-place'
    echo '# size count type redop root time algbw busbw #wrong time algbw busbw #wrong'
    echo '1048576 262144 float sum -1 140.0 7.49 13.11 0 140.0 7.49 13.11 0'
    echo '# Avg bus bandwidth : 13.11'
} >all_reduce.log
