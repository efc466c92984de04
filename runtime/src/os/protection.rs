//! Asks the system whether the application's memory can be written: it may be a `const` table or a mapped file.

use super::HostSpan;

impl HostSpan {
    /// False only if the system says so.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn is_writable(self) -> bool {
        use std::io::{BufRead, BufReader};
        /// Up to here, asking for the pages is quicker than reading the process's map.
        const MAX_POPULATED_BYTES: u64 = 4 << 20;

        let wanted = self.addresses();
        let before = (wanted.start % super::reservation::granularity()) as usize;
        let (first, len) = (self.pointer().wrapping_byte_sub(before), before + self.len() as usize);
        // SAFETY: the advice changes no byte. An old kernel refuses it.
        if self.len() <= MAX_POPULATED_BYTES && unsafe { libc::madvise(first, len, libc::MADV_POPULATE_WRITE) } == 0 {
            return true;
        }
        // A line starts like `7f00-7f10 r--p`.
        let parse = |line: Vec<u8>| {
            let text = String::from_utf8_lossy(&line);
            let mut fields = text.split(['-', ' ']);
            let mut address = || u64::from_str_radix(fields.next()?, 16).ok();
            Some((address()?..address()?, text.split(' ').nth(1)?.contains('w')))
        };
        let Ok(map) = std::fs::File::open("/proc/self/maps") else { return true };
        let regions = BufReader::new(map).split(b'\n').map_while(Result::ok).filter_map(parse);
        regions.take_while(|(at, _)| at.start < wanted.end).all(|(at, writable)| writable || at.end <= wanted.start)
    }

    #[cfg(windows)]
    pub fn is_writable(self) -> bool {
        use windows_sys::Win32::System::Memory::{PAGE_EXECUTE_READ, PAGE_READONLY, VirtualQuery};
        let (mut at, mut region) = (self.pointer(), Default::default());
        // SAFETY: any address may be asked about, and `region` has the size given.
        while (at.addr() as u64) < self.addresses().end
            && unsafe { VirtualQuery(at, &mut region, size_of_val(&region)) } > 0
        {
            if region.Protect & (PAGE_READONLY | PAGE_EXECUTE_READ) != 0 {
                return false;
            }
            at = region.BaseAddress.wrapping_byte_add(region.RegionSize);
        }
        true
    }

    #[cfg(target_os = "macos")]
    pub fn is_writable(self) -> bool {
        let regions = region::query_range(self.pointer(), self.len() as usize);
        regions.into_iter().flatten().map_while(Result::ok).all(|region| region.is_writable())
    }

    #[cfg(not(any(target_os = "linux", target_os = "android", target_os = "macos", windows)))]
    pub fn is_writable(self) -> bool {
        true
    }
}
