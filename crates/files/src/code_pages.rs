//! Giving back the pages of tuck's own code before a run.
//!
//! A compile leaves over 10 MiB of code resident, and a run needs little of it. Only the command should
//! do this. In the library the code would be the caller's too, with any breakpoints that it holds.

use std::ops::Range;

/// Drops the pages of the mapping that holds this function. They are read from its file again when
/// they are next needed.
pub fn evict_code() {
    let Ok(maps) = std::fs::read_to_string("/proc/self/maps") else { return };
    let own_address = evict_code as fn() as usize;
    let own = maps.lines().filter_map(code_from_file).find(|code| code.contains(&own_address));
    if let Some(code) = own {
        // SAFETY: nothing can write to the mapping, so its file gives the same bytes again.
        unsafe { libc::madvise(code.start as *mut _, code.len(), libc::MADV_DONTNEED) };
    }
}

/// The addresses in a line of `/proc/self/maps`, if they hold code that is mapped from a file.
fn code_from_file(line: &str) -> Option<Range<usize>> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [addresses, "r-xp", _offset, _device, inode, ..] = fields[..] else { return None };
    // Code that was unpacked into plain memory would come back as zeros.
    if inode == "0" {
        return None;
    }
    let (start, end) = addresses.split_once('-')?;
    let address = |digits| usize::from_str_radix(digits, 16).ok();
    Some(address(start)?..address(end)?)
}

#[cfg(test)]
mod tests {
    use super::code_from_file;

    #[test]
    fn only_code_that_a_file_can_give_again_is_dropped() {
        let code = "5000-7000 r-xp 00001000 fe:00 42   /opt/my tools/tuck";
        assert_eq!(code_from_file(code), Some(0x5000..0x7000));
        assert_eq!(code_from_file("5000-7000 r-xp 00000000 00:00 0"), None);
        assert_eq!(code_from_file(&code.replace("r-xp", "rwxp")), None);
    }
}
