//! Sorts the lines of an LLVM module by what they define, so that they can be converted in SPIR-V's order.

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::{Result, statics};

pub(super) struct Definition<'a> {
    pub name: &'a str,
    /// For a variable, what follows `=`; for a function, what follows `define` or `declare`.
    pub header: Cursor<'a>,
    pub is_function: bool,
    /// The lines of a function that is defined here.
    pub body: Option<Vec<&'a str>>,
}

#[derive(Default)]
pub(super) struct Text<'a> {
    pub types: FxHashMap<&'a str, Cursor<'a>>,
    pub symbols: Vec<Definition<'a>>,
    pub symbol_numbers: FxHashMap<&'a str, usize>,
    /// The functions that construct program-scope objects, in order.
    pub constructors: Vec<&'a str>,
    /// To construct an object in place, clang casts a pointer of any address space to a private one. So in C++ those
    /// are converted as generic pointers.
    pub is_cxx: bool,
    attribute_groups: FxHashMap<&'a str, &'a str>,
    metadata: FxHashMap<&'a str, Cursor<'a>>,
}

impl<'a> Text<'a> {
    pub fn index(module: &'a str) -> Result<Self> {
        let mut text = Self::default();
        let mut lines = module.lines();
        while let Some(line) = lines.next() {
            let mut at = Cursor::new(line);
            match at.peek() {
                b'%' => {
                    let name = at.name("%")?;
                    at.expect("= type")?;
                    text.types.insert(name, at);
                }
                b'@' => {
                    let name = at.name("@")?;
                    at.expect("=")?;
                    if name == "llvm.global_ctors" {
                        text.constructors = statics::constructors(at)?;
                    }
                    // Lists such as `llvm.used` speak only to LLVM's optimiser.
                    if !name.starts_with("llvm.") && at.after("section \"llvm.metadata\"").is_none() {
                        text.add(Definition { name, header: at, is_function: false, body: None });
                    }
                }
                b'!' => {
                    let name = at.name("!")?;
                    text.metadata.extend(at.after("!{").map(|elements| (name, elements)));
                }
                _ => match at.word() {
                    "attributes" => drop(text.attribute_groups.insert(at.name("#")?, at.rest())),
                    keyword @ ("define" | "declare") => {
                        let name = at.after("@").ok_or_else(|| at.unexpected("a function's name"))?.name("")?;
                        let body =
                            (keyword == "define").then(|| lines.by_ref().take_while(|line| *line != "}").collect());
                        text.add(Definition { name, header: at, is_function: true, body });
                    }
                    "module" => return Err("inline assembly is not supported".into()),
                    _ => {}
                },
            }
        }
        // Clang ends every module with metadata.
        if text.metadata.is_empty() {
            return Err("clang produced no complete module".into());
        }
        text.is_cxx = text.metadata.contains_key("opencl.cxx.version");
        text.drop_unused();
        Ok(text)
    }

    /// Drops what neither the module's visible definitions use nor another module can. Clang emits it for the linker.
    fn drop_unused(&mut self) {
        let is_visible = |symbol: &Definition<'_>| {
            let is_exported = !matches!(symbol.header.peek_word(), "private" | "internal");
            (symbol.body.is_some() || !symbol.is_function) && (is_exported || self.constructors.contains(&symbol.name))
        };
        let mut used: Vec<bool> = self.symbols.iter().map(is_visible).collect();
        let mut unread: Vec<usize> = (0..used.len()).filter(|&number| used[number]).collect();
        while let Some(number) = unread.pop() {
            let symbol = &self.symbols[number];
            let lines = symbol.body.iter().flatten().copied().chain([symbol.header.rest()]);
            let names =
                lines.flat_map(|line| line.match_indices('@').map(|(at, _)| Cursor::new(&line[at..]).name("@")));
            let numbers = names.filter_map(|name| self.symbol_numbers.get(name.ok()?).copied());
            unread.extend(numbers.filter(|&number| !std::mem::replace(&mut used[number], true)));
        }
        self.symbol_numbers.clear();
        for (symbol, _) in std::mem::take(&mut self.symbols).into_iter().zip(used).filter(|(_, used)| *used) {
            self.add(symbol);
        }
    }

    fn add(&mut self, definition: Definition<'a>) {
        self.symbol_numbers.insert(definition.name, self.symbols.len());
        self.symbols.push(definition);
    }

    /// Whether the attribute group that `at` mentions next has `attribute`.
    pub fn has_attribute(&self, at: Cursor<'a>, attribute: &str) -> bool {
        let group = at.after("#").and_then(|at| self.attribute_groups.get(at.peek_word()));
        group.is_some_and(|group| group.split(' ').any(|word| word == attribute))
    }

    /// The elements, up to a closing `}`, of the node that `at` names by number.
    pub fn node(&self, at: Cursor<'a>) -> Option<Cursor<'a>> {
        self.metadata.get(at.peek_word()).copied()
    }

    /// The elements of the node that the rest of this line attaches as `!kind`.
    pub fn attachment(&self, at: Cursor<'a>, kind: &str) -> Option<Cursor<'a>> {
        self.node(at.after(&format!("!{kind} !"))?)
    }
}
