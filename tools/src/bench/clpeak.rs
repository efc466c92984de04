//! clpeak's figures at each vector width. It gives one mean for each, and checks no results.

use std::process::Command;

use anyhow::{Result, ensure};

use super::platforms::Platform;
use super::programs::{find, output_of};
use super::samples::Samples;

/// `test` is clpeak's option. Gives nothing if the device lacks the type.
pub fn measure(platform: &Platform, test: &str) -> Result<Vec<Samples>> {
    let mut command = Command::new(find("clpeak")?);
    platform.offer_through_loader(&mut command)?;
    let text = output_of(command.args(["--platform", &platform.index.to_string(), "--device", "0", test]), &[0])?;
    let widths = parse(&text);
    ensure!(widths.len() == 5 || text.contains("Skipped"), "clpeak gave no figures: {}", text.trim());
    Ok(widths)
}

/// From lines such as `float4 : 123.45`, in thousands of millions a second.
fn parse(text: &str) -> Vec<Samples> {
    let width = |line: &str| {
        let (name, figure) = line.split_once(':')?;
        let (name, figure) = (name.trim(), figure.trim().parse::<f64>().ok()?);
        ["float", "double", "int"]
            .contains(&name.trim_end_matches(char::is_numeric))
            .then(|| Samples::new(figure * 1e9, String::new(), vec![1.0]).named(name))
    };
    text.lines().filter_map(width).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_lines_of_types_count() {
        let widths =
            super::parse("  Compute units : 132\n  Integer compute (GIOPS)\n    int   : 2.50\n    int16 : 4\n");
        let found: Vec<_> = widths.iter().map(|width| (width.part.as_str(), width.work)).collect();
        assert_eq!(found, [("int", 2.5e9), ("int16", 4e9)]);
    }
}
