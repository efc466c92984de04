//! The kinds of case, each of which knows what the device must answer.

pub mod atomics;
pub mod barriers;
pub mod expressions;
pub mod images;
pub mod kernels;
pub mod maths;
pub mod quirks;
pub mod transfers;

use clinker_generator::expression::Kind;

use super::worker::{Launch, Request};

/// Tells whether a candidate fails as the case does. It is made only while there is time, and may prove invalid.
pub type Fails<'a> = &'a mut dyn FnMut(&dyn Fn() -> Option<Box<dyn Case>>) -> bool;

pub trait Case {
    fn request(&self) -> Request;

    /// What is wrong with the output, with the actual and the expected value.
    fn objection(&self, output: &[u32]) -> Option<String>;

    /// The last candidate that failed. There is none for a case that is small as it is.
    fn shrunk(&self, _fails: Fails) -> Option<Box<dyn Case>> {
        None
    }

    /// As a `.cl` file, whose first line has the options.
    fn listing(&self) -> String {
        match self.request() {
            Request::Launch(launch) => listing(&launch),
            Request::Transfers(transfers) => transfers.listing(),
        }
    }
}

/// What `in` holds, unless a case needs more particular values.
fn usual_input(words: usize) -> Vec<u32> {
    (0..words as u32).map(|index| index.wrapping_mul(2_654_435_761)).collect()
}

fn listing(launch: &Launch) -> String {
    let Launch { source, options, items, input, output_words, .. } = launch;
    let group = launch.group.map_or("as large as the kernel allows".into(), |size| size.to_string());
    let mut text = format!("// options: {options}\n// Global size {items}, local size {group}.\n");
    text += &format!("// `out` starts as {output_words} words of zero.\n");
    let rows = |title: &str, values: Vec<String>, per_row| {
        format!("// {title}:\n")
            + &values.chunks(per_row).map(|row| format!("//   {}\n", row.join(" "))).collect::<String>()
    };
    let mut data = String::new();
    if *input == usual_input(input.len()) {
        text += &format!("// `in` has {} words: in[i] = i * 2654435761.\n", input.len());
    } else {
        data += &rows("The words of `in`", input.iter().map(|word| format!("{word:08x}")).collect(), 12);
    }
    if let Some((layout, bytes)) = &launch.image {
        let ([order, kind], size) = (layout.format, layout.size);
        text += &format!("// `image` has the size {size:?}, the channel order {order:#x} and the type {kind:#x}.\n");
        if !bytes.is_empty() {
            data += &rows("The bytes of `image`", bytes.iter().map(|byte| format!("{byte:02x}")).collect(), 32);
        }
    }
    text + &source.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("{line}\n")).collect::<String>()
        + &data
}

/// The fewest of `items` for which `holds`, as far as dropping halves, and then ever smaller stretches, finds them. It
/// prefers the first ones, and leaves at least one.
pub fn narrowed<T: Clone>(mut items: Vec<T>, mut holds: impl FnMut(&[T]) -> bool) -> Vec<T> {
    let mut stretch = items.len();
    while stretch > 1 {
        stretch = stretch.min(items.len()).div_ceil(2);
        for start in (0..items.len()).step_by(stretch).rev() {
            let rest = [&items[..start], &items[items.len().min(start + stretch)..]].concat();
            if !rest.is_empty() && holds(&rest) {
                items = rest;
            }
        }
    }
    items
}

fn first_difference(output: &[u32], expected: &[u32]) -> Option<String> {
    let at = (0..expected.len()).find(|&at| output[at] != expected[at])?;
    Some(format!("out[{at}] is {}, not {}", output[at], expected[at]))
}

/// A launch whose every word is known.
pub struct Exact(Launch, Vec<u32>);

impl Case for Exact {
    fn request(&self) -> Request {
        Request::Launch(self.0.clone())
    }

    fn objection(&self, output: &[u32]) -> Option<String> {
        first_difference(output, &self.1)
    }
}

/// Values of any scalar type travel in the low bytes of 64-bit cells.
fn words_of(cells: impl Iterator<Item = u64>) -> Vec<u32> {
    cells.flat_map(|cell| [cell as u32, (cell >> 32) as u32]).collect()
}

fn cell(words: &[u32], at: usize) -> u64 {
    u64::from(words[2 * at]) | u64::from(words[2 * at + 1]) << 32
}

fn pragmas(source: &str) -> String {
    let used = Kind::all().filter(|kind| source.contains(&kind.to_string())).filter_map(Kind::extension);
    used.map(|name| format!("#pragma OPENCL EXTENSION {name} : enable\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::narrowed;

    #[test]
    fn narrowing_keeps_just_what_is_needed() {
        let all = || (0..50).collect::<Vec<u32>>();
        assert_eq!(narrowed(all(), |some| some.contains(&3) && some.contains(&41)), [3, 41]);
        assert_eq!(narrowed(all(), |some| some.iter().any(|item| item % 7 == 6)), [6]);
    }
}
