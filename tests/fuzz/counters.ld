/* Gives libFuzzer's counters pages of their own, so that entry.c can share them with a sandbox's processes. */
SECTIONS {
    __sancov_cntrs ALIGN(4096) : { fuzz_counters_start = .; *(__sancov_cntrs) }
    fuzz_counters_end = ALIGN(4096);
    . = fuzz_counters_end;
} INSERT AFTER .data;
