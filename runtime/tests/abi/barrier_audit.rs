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

/// For each queue, the newest value of its timeline that is known to come first.
type Past<'a> = BTreeMap<&'a str, u64>;

#[derive(Clone)]
struct Access<'a> {
    line: usize,
    queue: &'a str,
    /// The timeline value of its submission. They count from 1.
    submission: u64,
    stage: u64,
    bytes: Range<u64>,
    writes: bool,
    /// The stages of its queue that a barrier has put behind it.
    ordered_before: u64,
}

#[derive(Default)]
struct Queue<'a> {
    device: &'a str,
    /// What each submission has waited for, and what the next one will.
    submitted: Vec<Past<'a>>,
    awaited: Past<'a>,
    /// Accesses that conflict with these lines of the next submission, unless they are in its past.
    suspects: Vec<(Access<'a>, usize)>,
}

impl Access<'_> {
    fn is_in(&self, past: &Past<'_>) -> bool {
        past.get(self.queue).is_some_and(|&value| value >= self.submission)
    }
}

fn merge<'a>(past: &mut Past<'a>, more: Past<'a>) {
    for (queue, value) in more {
        past.entry(queue).and_modify(|known| *known = value.max(*known)).or_insert(value);
    }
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
    let (mut queues, mut seen_by_host) = (BTreeMap::<&str, Queue>::new(), Past::new());
    let (mut devices, mut races) = (BTreeMap::<&str, Vec<Access>>::new(), Vec::new());
    for (line, text) in log.lines().enumerate() {
        let words: Vec<&str> = text.split(' ').collect();
        let name = words[0];
        // What has ended once a queue's timeline has this value.
        let ended = match words[1..] {
            ["reached", value] => Some((name, value.parse::<u64>().unwrap())),
            ["wait", other, value] => Some((other, value.parse().unwrap())),
            _ => None,
        };
        let ended = ended.map(|(queue, value)| {
            queues[queue].submitted[value as usize - 1].clone().into_iter().chain([(queue, value)]).collect::<Past>()
        });
        let queue = queues.entry(name).or_default();
        let accesses = devices.entry(queue.device).or_default();
        let span = |start, len| hex(start)..hex(start) + hex(len);
        let mut touched = Vec::new();
        match words[1..] {
            ["open", device] => queue.device = device,
            ["dispatch", name, push] => touched = kernel_accesses(name, push),
            ["copy", from, to, len] => touched = vec![(span(from, len), false), (span(to, len), true)],
            ["fill", to, len] => touched = vec![(span(to, len), true)],
            ["barrier", before, after] => {
                let covered = accesses.iter_mut().filter(|old| old.queue == name && old.stage & hex(before) != 0);
                covered.for_each(|access| access.ordered_before |= hex(after));
            }
            ["reached", _] => merge(&mut seen_by_host, ended.unwrap()),
            ["wait", _, _] => merge(&mut queue.awaited, ended.unwrap()),
            ["submit", value] => {
                assert_eq!(value.parse(), Ok(queue.submitted.len() + 1));
                merge(&mut queue.awaited, seen_by_host.clone());
                let unordered = queue.suspects.drain(..).filter(|(old, _)| !old.is_in(&queue.awaited));
                races.extend(unordered.map(|(old, line)| (old.line, line)));
                accesses.retain(|access| !access.is_in(&seen_by_host));
                queue.submitted.push(queue.awaited.clone());
            }
            _ => panic!("the audit does not understand: {text}"),
        }
        let stage = if words[1] == "dispatch" { COMPUTE } else { TRANSFER };
        for (bytes, writes) in &touched {
            let overlapping = accesses.iter().filter(|old| old.bytes.start < bytes.end && bytes.start < old.bytes.end);
            let conflicting = overlapping.filter(|old| old.writes || *writes);
            let unordered = conflicting.filter(|old| old.queue != name || old.ordered_before & stage == 0);
            queue.suspects.extend(unordered.map(|old| (old.clone(), line)));
        }
        let submission = queue.submitted.len() as u64 + 1;
        let record =
            |(bytes, writes)| Access { line, queue: name, submission, stage, bytes, writes, ordered_before: 0 };
        accesses.extend(touched.into_iter().map(record));
    }
    races
}

#[test]
fn the_audit_knows_what_orders_two_commands() {
    let between = |lines: &str| {
        races(&format!("0 fill 100 10\n{lines}0 copy 10f 200 1\n0 submit {}", 1 + lines.matches("submit").count()))
            .len()
    };
    assert_eq!(between(""), 1);
    assert_eq!(between("0 barrier 1000 1000\n"), 0);
    assert_eq!(between("0 barrier 1000 800\n"), 1);
    assert_eq!(between("0 barrier 800 1000\n"), 1);
    assert_eq!(between("1 barrier 1000 1000\n"), 1);
    assert_eq!(between("0 submit 1\n"), 1);
    assert_eq!(between("0 submit 1\n0 reached 1\n"), 0);
    assert_eq!(races("0 copy 0 10 4\n0 copy 0 14 4\n0 fill 3 1\n0 submit 1"), [(0, 2), (1, 2)]);
}

#[test]
fn the_audit_knows_what_orders_two_queues() {
    let between = |lines: &str| races(&format!("0 fill 100 10\n0 submit 1\n{lines}1 copy 10f 200 1\n1 submit 1")).len();
    assert_eq!(between(""), 1);
    assert_eq!(between("0 barrier 1000 1000\n1 barrier 1000 1000\n"), 1);
    assert_eq!(between("1 wait 0 1\n"), 0);
    assert_eq!(between("2 wait 0 1\n2 submit 1\n"), 1);
    assert_eq!(between("2 wait 0 1\n2 submit 1\n1 wait 2 1\n"), 0);
    assert_eq!(between("2 wait 0 1\n2 submit 1\n2 reached 1\n"), 0);
    assert_eq!(between("1 open another-device\n"), 0);
}
