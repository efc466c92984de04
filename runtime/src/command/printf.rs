//! Formats the records that a kernel's `printf` calls leave behind.

use std::io::Write;

use clinker_translator::abi::{PRINTF_HEADER_BYTES, PrintfArgument, ProgramInfo};
use fish_printf::Arg;

use crate::os::HostSpan;

/// Keeps a wild width or precision from exhausting memory.
const MAX_FIELD: usize = 1 << 16;

/// Prints the records in `buffer`. `globals` is the device address of the program's strings.
pub fn flush(buffer: HostSpan, program: &ProgramInfo, globals: u64) {
    let (header, capacity) = (u64::from(PRINTF_HEADER_BYTES), buffer.len() - u64::from(PRINTF_HEADER_BYTES));
    let records = buffer.part(header, integer(&buffer.part(0, 4).to_vec()).min(capacity)).to_vec();
    let string_at = |address: u64| {
        let rest = program.globals.bytes.get(usize::try_from(address.checked_sub(globals)?).ok()?..)?;
        rest.split(|&byte| byte == 0).next()
    };
    let (mut records, mut text) = (&records[..], Vec::new());
    while let Some(values) = next_record(&mut records, &program.printf_calls) {
        if let Some((format, arguments)) = values.split_first() {
            render(string_at(integer(format.bytes)).unwrap_or_default(), arguments, &string_at, &mut text);
        }
    }
    let mut out = std::io::stdout().lock();
    // Like C's, a kernel's printf has no one to tell of a closed output.
    let _ = out.write_all(&text).and_then(|()| out.flush());
}

#[derive(Clone, Copy)]
struct Value<'a> {
    shape: PrintfArgument,
    bytes: &'a [u8],
}

fn integer(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn next_record<'a>(records: &mut &'a [u8], calls: &[Vec<PrintfArgument>]) -> Option<Vec<Value<'a>>> {
    let call = calls.get(usize::try_from(integer(records.split_off(..8)?).checked_sub(1)?).ok()?)?;
    let value = |&shape: &PrintfArgument| {
        let len = usize::from(shape.lane_bytes) * usize::from(shape.lanes);
        Some(Value { shape, bytes: &records.split_off(..len.next_multiple_of(8))?[..len] })
    };
    call.iter().map(value).collect()
}

/// One conversion: `%[flags][width][.precision][vN][length]letter`.
#[derive(Default)]
struct Conversion {
    flags: String,
    width: usize,
    precision: Option<usize>,
    lanes: Option<usize>,
    /// The size that the length modifier gives an integer or a lane.
    bytes: Option<usize>,
    letter: u8,
}

impl Conversion {
    /// Reads from after the `%`. A `*` takes its number from `star`.
    fn parse(format: &mut &[u8], mut star: impl FnMut() -> Option<i32>) -> Option<Self> {
        fn eat(format: &mut &[u8], prefix: &str) -> bool {
            format.strip_prefix(prefix.as_bytes()).map(|rest| *format = rest).is_some()
        }
        fn number(format: &mut &[u8]) -> usize {
            let digits = format.split_off(..format.iter().take_while(|byte| byte.is_ascii_digit()).count());
            digits.into_iter().flatten().fold(0, |sum, digit| (sum * 10 + usize::from(digit - b'0')).min(MAX_FIELD))
        }
        let mut this = Self::default();
        while let Some(flag) = ["-", "+", " ", "#", "0"].into_iter().find(|flag| eat(format, flag)) {
            this.flags += flag;
        }
        if eat(format, "*") {
            let width = star()?;
            this.flags += if width < 0 { "-" } else { "" };
            this.width = (width.unsigned_abs() as usize).min(MAX_FIELD);
        } else {
            this.width = number(format);
        }
        if eat(format, ".") {
            let given = if eat(format, "*") { usize::try_from(star()?).ok() } else { Some(number(format)) };
            this.precision = given.map(|precision| precision.min(MAX_FIELD));
        }
        this.lanes = eat(format, "v").then(|| number(format));
        let lengths = [("hh", 1), ("hl", 4), ("h", 2), ("ll", 8), ("l", 8), ("z", 8), ("t", 8), ("j", 8)];
        this.bytes = lengths.into_iter().find(|length| eat(format, length.0)).map(|length| length.1);
        this.letter = *format.split_off_first()?;
        Some(this)
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    /// Writes `prefix` and `body` in a field of the conversion's width.
    fn pad(&self, prefix: &str, body: &[u8], zeros_allowed: bool, out: &mut Vec<u8>) {
        let gap = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match () {
            () if self.has('-') => (0, 0, gap),
            () if self.has('0') && zeros_allowed => (0, gap, 0),
            () => (gap, 0, 0),
        };
        out.extend([&b" ".repeat(before), prefix.as_bytes(), &b"0".repeat(zeros), body, &b" ".repeat(after)].concat());
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative { "-" } else { ["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or("") }
    }

    fn integer(&self, lane: &[u8], out: &mut Vec<u8>) {
        let unused = 64 - 8 * lane.len().min(self.bytes.unwrap_or(4)) as u32;
        let (unsigned, signed) = (integer(lane) << unused >> unused, (integer(lane) << unused) as i64 >> unused);
        let marked = self.has('#') && unsigned != 0;
        let (prefix, mut digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            b'x' => (if marked { "0x" } else { "" }, format!("{unsigned:x}")),
            b'X' => (if marked { "0X" } else { "" }, format!("{unsigned:X}")),
            _ => ("", unsigned.to_string()),
        };
        if unsigned == 0 {
            digits.clear();
        }
        let octal_mark = usize::from(self.letter == b'o' && self.has('#'));
        let zeros = self.precision.unwrap_or(1).saturating_sub(digits.len()).max(octal_mark);
        self.pad(prefix, ("0".repeat(zeros) + &digits).as_bytes(), self.precision.is_none(), out);
    }

    fn float(&self, lane: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let value = match lane.len() {
            2 => half::f16::from_bits(integer(lane) as u16).to_f64(),
            4 => f32::from_bits(integer(lane) as u32).into(),
            _ => f64::from_bits(integer(lane)),
        };
        let mut text = String::new();
        if value.is_finite() {
            let precision = self.precision.map(|digits| format!(".{digits}")).unwrap_or_default();
            let width = if self.width > 0 { self.width.to_string() } else { String::new() };
            let format = format!("%{}{width}{precision}{}", self.flags, char::from(self.letter));
            fish_printf::printf_c_locale(&mut text, &*format, &mut [Arg::Float(value)]).ok()?;
            out.extend(text.bytes());
        } else {
            text = if value.is_nan() { "nan" } else { "inf" }.into();
            text = if self.letter.is_ascii_uppercase() { text.to_uppercase() } else { text };
            self.pad(self.sign(value < 0.0), text.as_bytes(), false, out);
        }
        Some(())
    }

    fn write<'a>(
        &self,
        value: Value<'_>,
        string_at: &impl Fn(u64) -> Option<&'a [u8]>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        // The calling convention may have passed a small vector as one integer.
        let lane_bytes = match self.lanes {
            Some(lanes) if value.shape.lanes == 1 => {
                self.bytes.unwrap_or(value.bytes.len() / lanes.next_power_of_two())
            }
            _ => value.shape.lane_bytes.into(),
        };
        for (at, lane) in value.bytes.chunks(lane_bytes.clamp(1, 8)).take(self.lanes.unwrap_or(1)).enumerate() {
            out.extend((at > 0).then_some(b','));
            match self.letter {
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => self.integer(lane, out),
                b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => self.float(lane, out)?,
                b'c' => self.pad("", &lane[..1], false, out),
                b'p' => self.pad("0x", format!("{:x}", integer(lane)).as_bytes(), false, out),
                b's' => {
                    let text = string_at(integer(lane)).unwrap_or(b"(null)");
                    self.pad("", &text[..text.len().min(self.precision.unwrap_or(usize::MAX))], false, out);
                }
                _ => return None,
            }
        }
        Some(())
    }
}

/// A conversion that is malformed or has no argument is printed as it stands.
fn render<'a>(
    mut format: &[u8],
    values: &[Value<'_>],
    string_at: &impl Fn(u64) -> Option<&'a [u8]>,
    out: &mut Vec<u8>,
) {
    let mut values = values.iter().copied();
    while let Some(&byte) = format.split_off_first() {
        let rest = format;
        if byte != b'%' {
            out.push(byte);
        } else if let Some(conversion) = Conversion::parse(&mut format, || Some(integer(values.next()?.bytes) as i32))
            && (conversion.letter == b'%'
                || values.next().and_then(|value| conversion.write(value, string_at, out)).is_some())
        {
            out.extend((conversion.letter == b'%').then_some(b'%'));
        } else {
            out.push(b'%');
            format = rest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed<T: bytemuck::Pod>(format: &str, lanes: &[T]) -> String {
        let shape = PrintfArgument { float: false, lane_bytes: size_of::<T>() as u8, lanes: lanes.len() as u8 };
        let (value, mut out) = (Value { shape, bytes: bytemuck::cast_slice(lanes) }, Vec::new());
        render(format.as_bytes(), &[value], &|address| (address == 7).then_some(&b"text"[..]), &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn integers_follow_c() {
        for (format, value, expected) in [
            ("%d%%", -5, "-5%"),
            ("%+05d", 42, "+0042"),
            ("%-6.3i|", -7, "-007  |"),
            ("%08.3x", 255, "     0ff"),
            ("%#X %q", 255, "0XFF %q"),
            ("%#o", 8, "010"),
            ("%#.0o", 0, "0"),
            ("[%.0d]", 0, "[]"),
            ("%hhd", 200, "-56"),
            ("%u %d", -1, "4294967295 %d"),
            ("%3c", 65, "  A"),
        ] {
            assert_eq!(printed(format, &[value]), expected, "{format}");
        }
        assert_eq!(printed("%ld", &[i64::MIN]), "-9223372036854775808");
    }

    #[test]
    fn floats_follow_c() {
        for (format, value, expected) in [
            ("%f", 1.5, "1.500000"),
            ("%08.2f", -0.0, "-0000.00"),
            ("%.2E", 12345.678, "1.23E+04"),
            ("%g", 0.0001, "0.0001"),
            ("%#.3g", 2.0, "2.00"),
            ("%a", 0.1875, "0x1.8p-3"),
            ("%.1a", 0.1, "0x1.ap-4"),
            ("%05F", f64::NEG_INFINITY, " -INF"),
            ("%f", f64::NAN, "nan"),
        ] {
            assert_eq!(printed(format, &[value]), expected, "{format}");
        }
    }

    #[test]
    fn vectors_and_strings() {
        assert_eq!(printed("%2.2v4hlf", &[1f32, 2.0, 3.0, 4.5]), "1.00,2.00,3.00,4.50");
        assert_eq!(printed("%#v3hhx", &[0xfau8, 0xfb, 0]), "0xfa,0xfb,0");
        assert_eq!(printed("%v2hf", &[0x3c00u16, 0xc000]), "1.000000,-2.000000");
        assert_eq!(printed("%v2hd", &[0xffff_0001u32]), "1,-1");
        assert_eq!(printed("%5.3s|", &[7u64]), "  tex|");
    }
}
