//! Reads from an Itanium-mangled name what SPIR-V's types do not say: signedness, and what an untyped pointer points to.

/// A parameter, or what it points to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Param {
    pub signed: bool,
    pub bytes: u32,
}

/// The function's name, and as many parameters as could be read. A plain name stays as it is.
pub fn demangle(mangled: &str) -> (&str, Vec<Param>) {
    let mut parser = Parser { rest: mangled.strip_prefix("_Z").unwrap_or_default(), seen: Vec::new() };
    match parser.name() {
        Some(name) => (name, std::iter::from_fn(|| parser.param()).collect()),
        None => (mangled, Vec::new()),
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// The types that `S_`, `S0_` and so on refer back to.
    seen: Vec<Param>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    fn number(&mut self) -> Option<u16> {
        self.take(self.rest.bytes().take_while(u8::is_ascii_digit).count())?.parse().ok()
    }

    fn name(&mut self) -> Option<&'a str> {
        let length = self.number()?;
        self.take(length.into())
    }

    fn qualifiers(&mut self) -> bool {
        let before = self.rest.len();
        while self.eat("K") || self.eat("V") || self.eat("r") || self.rest.starts_with("U3AS") && self.take(5).is_some()
        {
        }
        self.rest.len() < before
    }

    fn param(&mut self) -> Option<Param> {
        let mut wrappers = 0;
        while self.eat("P") || self.eat("U7_Atomic") || self.qualifiers() {
            wrappers += 1;
        }
        let param = if self.eat("Dv") {
            let lanes = u32::from(self.number()?).next_power_of_two();
            let lane = self.eat("_").then(|| self.scalar()).flatten()?;
            wrappers += 1;
            Param { bytes: lane.bytes * lanes, ..lane }
        } else if self.eat("S") {
            let digits = self.take(self.rest.find('_')? + 1)?.trim_end_matches('_');
            let index = usize::from_str_radix(digits, 36).map_or(0, |index| index.saturating_add(1));
            self.seen.get(index).copied().unwrap_or_default()
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            wrappers += 1;
            self.name().map(|_| Param::default())?
        } else {
            self.scalar()?
        };
        self.seen.extend(std::iter::repeat_n(param, wrappers));
        Some(param)
    }

    fn scalar(&mut self) -> Option<Param> {
        if self.eat("Dh") || self.eat("DF16_") {
            return Some(Param { signed: false, bytes: 2 });
        }
        let code = self.take(1)?;
        let sizes = [("cahb", 1), ("st", 2), ("ijf", 4), ("lmxyd", 8), ("v", 0)];
        let bytes = sizes.into_iter().find(|(codes, _)| codes.contains(code))?.1;
        Some(Param { signed: "casilx".contains(code), bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn params(mangled: &str) -> Vec<(bool, u32)> {
        demangle(mangled).1.iter().map(|param| (param.signed, param.bytes)).collect()
    }

    #[test]
    fn substitutions_refer_to_earlier_types() {
        assert_eq!(demangle("_Z5clampDv4_cS_S_").0, "clamp");
        assert_eq!(params("_Z5clampDv4_cS_S_"), [(true, 4); 3]);
        assert_eq!(
            params("_Z21async_work_group_copyPU3AS3Dv3_tPU3AS1KS_m9ocl_event"),
            [(false, 8), (false, 8), (false, 8), (false, 0)]
        );
        assert_eq!(params("_Z16atomic_fetch_minPU3AS4VU7_Atomicll"), [(true, 8); 2]);
    }

    #[test]
    fn other_names_stay_whole() {
        for name in ["printf", "_Z", "_Z99short", "_Z1é"] {
            assert_eq!(demangle(name), (name, Vec::new()));
        }
    }
}
