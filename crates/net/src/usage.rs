//! What a party's process has used, besides the network.

/// The most memory that the process `pid` has had resident, where the system tells.
pub fn peak_rss_bytes(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .split_whitespace()
        .next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// The memory of this machine, where the system tells.
pub fn memory_bytes() -> Option<usize> {
    cfg_select! {
        target_os = "linux" => {
            let machine = rustix::system::sysinfo();
            Some(machine.totalram as usize * machine.mem_unit as usize)
        }
        _ => None,
    }
}

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The threads that each of so many `parties` uses by default, where they share so many `cores`.
pub fn fair_share(cores: usize, parties: usize) -> usize {
    (cores / parties).max(1)
}
