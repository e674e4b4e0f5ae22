//! Reads the resource usage of a process from Linux's `/proc`.

use std::fs;

pub const RESIDENT_MEMORY_FIELD: &str = "VmRSS:";
pub const PEAK_MEMORY_FIELD: &str = "VmHWM:";
const CLOCK_TICKS_PER_SECOND: f64 = 100.0;

pub fn read_memory_megabytes(process_id: u32, field: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().trim_end_matches(" kB");
    kilobytes.parse::<usize>().unwrap() / 1024
}

/// Returns the sum of `utime` and `stime`.
pub fn read_cpu_seconds(process_id: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process_id}/stat")).unwrap();
    let tick_counts = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    tick_counts.map(|tick_count| tick_count.parse::<f64>().unwrap()).sum::<f64>() / CLOCK_TICKS_PER_SECOND
}
