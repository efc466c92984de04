//! The ratios in `clinker bench --json` as a bar chart in SVG.

use anyhow::Result;

use super::first_peer;
use super::record::Record;
use super::samples::Kind;

const WIDTH: f64 = 760.0;
const LABELS: f64 = 220.0;
const TOP: f64 = 64.0;
const LINE: f64 = 20.0;

/// A bar for each line, from 1 to its ratio against the first peer, on a logarithmic axis. An application has one, for its mean.
pub fn draw(records: &[Record]) -> Result<String> {
    let peer = first_peer(records)?;
    let is_drawn =
        |record: &&Record| record.platform == peer.platform && !record.is_of_application() && record.kind != Kind::Call;
    let mut drawn: Vec<_> = records.iter().filter(is_drawn).collect();
    drawn.sort_by_key(|record| record.kind != Kind::Summary);
    let bars: Vec<(&str, f64)> = drawn.iter().filter_map(|record| Some((record.row.as_str(), record.ratio?))).collect();
    let powers = || bars.iter().map(|(_, ratio)| ratio.log2());
    // The margin leaves room for the figure at the end of each bar.
    let (least, most) = (powers().fold(0.0, f64::min) - 0.7, powers().fold(0.0, f64::max) + 0.7);
    let x = |power: f64| LABELS + (power - least) / (most - least) * (WIDTH - LABELS - 10.0);
    let text = |x: f64, y: f64, anchor: &str, words: &str| {
        let words = words.replace('&', "&amp;").replace('<', "&lt;");
        format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{words}</text>"#)
    };

    let bottom = TOP + LINE * bars.len() as f64;
    let height = bottom + 10.0;
    let mut shapes = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        text(
            WIDTH / 2.0,
            24.0,
            "middle",
            &format!("Clinker's speed as a multiple of {}'s, on {}", peer.platform, peer.device),
        ),
    ];
    for power in (least.ceil() as i32..=most.floor() as i32).map(f64::from) {
        let colour = if power == 0.0 { "#444" } else { "#e4e4e4" };
        shapes.push(format!(r#"<path d="M{:.1} {}V{bottom}" stroke="{colour}"/>"#, x(power), TOP - 4.0));
        shapes.push(text(x(power), TOP - 10.0, "middle", &format!("{}×", power.exp2())));
    }
    for (index, &(row, ratio)) in bars.iter().enumerate() {
        let (y, start, end) = (TOP + LINE * index as f64, x(0.0), x(ratio.log2()));
        let (colour, anchor, gap) = if ratio >= 1.0 { ("#2b7bba", "start", 5.0) } else { ("#d9730d", "end", -5.0) };
        shapes.push(text(LABELS - 10.0, y + 14.0, "end", row));
        shapes.push(format!(
            r#"<path d="M{start:.1} {}H{end:.1}" stroke="{colour}" stroke-width="14"/>"#,
            y + LINE / 2.0
        ));
        shapes.push(text(end + gap, y + 14.0, anchor, &format!("{ratio:.2}")));
    }
    Ok(shapes.join("\n") + "\n</svg>\n")
}
