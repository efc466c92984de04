//! Checks a `CLINKER_COMMAND_LOG` against Vulkan's rules of synchronisation.
//!
//! Neither lavapipe nor the validation layers notice a barrier missing between kernels that use device addresses. This
//! shares no code or data with the runtime's hazard tracking: it works out what each kernel touches from the push
//! constants, and compares every pair of accesses.

use std::collections::BTreeMap;
use std::ops::Range;

/// `VkPipelineStageFlagBits`.
pub const COMPUTE: u64 = 0x800;
pub const TRANSFER: u64 = 0x1000;

struct Access {
    line: usize,
    stage: u64,
    bytes: Range<u64>,
    writes: bool,
    /// The stages that a barrier has put behind it.
    ordered_before: u64,
    /// The timeline value of its submission, once there is one.
    submission: Option<u64>,
}

#[derive(Default)]
struct Device {
    accesses: Vec<Access>,
    reached: u64,
    /// Pairs of lines that conflict unless the host sees the first finish before it submits the second.
    suspects: Vec<(Option<u64>, usize, usize)>,
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text, 16).unwrap()
}

/// The bytes that a kernel uses, and whether it writes them.
fn kernel_accesses(name: &str, push: &str) -> Vec<(Range<u64>, bool)> {
    let field =
        |offset: usize, size: usize| (0..size).map(|at| hex(&push[2 * (offset + at)..][..2]) << (8 * at)).sum::<u64>();
    let words = |address: u64, count: u64| address..address + 4 * count;
    match name {
        "mix_words" => {
            let count = field(24, 4);
            vec![
                (words(field(0, 8) + 4 * field(16, 4), count), true),
                (words(field(8, 8) + 4 * field(20, 4), count), false),
            ]
        }
        "fill_words" => vec![(words(field(0, 8), field(16, 8)), true)],
        // They use memory of their own, and the host waits for each.
        _ if name.starts_with("probe_") => Vec::new(),
        _ => panic!("the audit does not know the kernel {name}"),
    }
}

/// Returns the pairs of line numbers whose commands conflict and are not ordered.
pub fn races(log: &str) -> Vec<(usize, usize)> {
    let (mut devices, mut races) = (BTreeMap::<&str, Device>::new(), Vec::new());
    for (line, text) in log.lines().enumerate() {
        let words: Vec<&str> = text.split(' ').collect();
        let Device { accesses, reached, suspects } = devices.entry(words[0]).or_default();
        let span = |start, len| hex(start)..hex(start) + hex(len);
        let (stage, touched) = match words[1..] {
            ["dispatch", name, push] => (COMPUTE, kernel_accesses(name, push)),
            ["copy", from, to, len] => (TRANSFER, vec![(span(from, len), false), (span(to, len), true)]),
            ["fill", to, len] => (TRANSFER, vec![(span(to, len), true)]),
            ["barrier", before, after] => {
                let covered = accesses.iter_mut().filter(|access| access.stage & hex(before) != 0);
                covered.for_each(|access| access.ordered_before |= hex(after));
                continue;
            }
            ["reached", value] => {
                *reached = value.parse::<u64>().unwrap().max(*reached);
                continue;
            }
            ["submit", value] => {
                let finished = |submission: Option<u64>| submission.is_some_and(|value| value <= *reached);
                races.extend(suspects.drain(..).filter(|pair| !finished(pair.0)).map(|pair| (pair.1, pair.2)));
                accesses.retain(|access| !finished(access.submission));
                accesses.iter_mut().for_each(|access| access.submission = access.submission.or(value.parse().ok()));
                continue;
            }
            _ => panic!("the audit does not understand: {text}"),
        };
        for (bytes, writes) in &touched {
            let overlapping = accesses.iter().filter(|old| old.bytes.start < bytes.end && bytes.start < old.bytes.end);
            let unordered = overlapping.filter(|old| (old.writes || *writes) && old.ordered_before & stage == 0);
            suspects.extend(unordered.map(|old| (old.submission, old.line, line)));
        }
        let record = |(bytes, writes)| Access { line, stage, bytes, writes, ordered_before: 0, submission: None };
        accesses.extend(touched.into_iter().map(record));
    }
    races
}

#[test]
fn the_audit_knows_what_orders_two_commands() {
    let between = |lines: &str| races(&format!("0 fill 100 10\n{lines}0 copy 10f 200 1\n0 submit 2")).len();
    assert_eq!(between(""), 1);
    assert_eq!(between("0 barrier 1000 1000\n"), 0);
    assert_eq!(between("0 barrier 1000 800\n"), 1);
    assert_eq!(between("0 barrier 800 1000\n"), 1);
    assert_eq!(between("1 barrier 1000 1000\n"), 1);
    assert_eq!(between("0 submit 1\n"), 1);
    assert_eq!(between("0 submit 1\n0 reached 1\n"), 0);
    assert_eq!(races("0 copy 0 10 4\n0 copy 0 14 4\n0 fill 3 1\n0 submit 1"), [(0, 2), (1, 2)]);
}
