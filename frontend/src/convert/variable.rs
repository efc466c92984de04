//! Variables at program scope, and `local` ones, which LLVM also keeps there.

use spirv::{Decoration, LinkageType, Op, StorageClass};

use super::cursor::{Cursor, unescape};
use super::text::{Definition, Text};
use super::types::{Type, parse_address_space};
use super::{Converter, Id, Result, parse_linkage};

const IGNORED: [&str; 6] =
    ["dso_local", "hidden", "protected", "unnamed_addr", "local_unnamed_addr", "externally_initialized"];

/// Orders the variables so that each follows those whose addresses initialise it. SPIR-V cannot express a cycle of
/// such addresses; one leaves a forward reference, which the translator accepts.
pub(super) fn dependency_order(text: &Text<'_>) -> Vec<usize> {
    let mut seen: Vec<bool> = text.symbols.iter().map(|symbol| symbol.is_function).collect();
    let mut order = Vec::new();
    let mut stack: Vec<(usize, Cursor<'_>)> = Vec::new();
    for root in 0..seen.len() {
        let mut found = Some(root);
        loop {
            if let Some(number) = found.filter(|&number| !seen[number]) {
                seen[number] = true;
                stack.push((number, text.symbols[number].header));
            }
            let Some((number, unread)) = stack.last_mut() else { break };
            // An `@` inside a string at worst adds a needless dependency.
            if let Some(mention) = unread.after("@") {
                *unread = mention;
                found = { mention }.name("").ok().and_then(|name| text.symbol_numbers.get(name).copied());
            } else {
                order.push(*number);
                stack.pop();
            }
        }
    }
    order
}

impl<'a> Converter<'a> {
    /// The address of the variable `name`.
    pub(super) fn variable(&mut self, name: &str) -> Result<Id> {
        let id = self.use_symbol(name)?;
        if self.variable_ids.contains(&id) {
            return Ok(id);
        }
        // A block's literal holds the address of its function, but clang always calls that by name.
        if !name.contains("_block_invoke") {
            return Err(format!("the address of the function `{name}` is taken, which is not supported"));
        }
        let pointer = self.out.ty(Type::Pointer(StorageClass::Function));
        Ok(self.out.zero(pointer))
    }

    pub(super) fn convert_variable(&mut self, definition: &Definition<'a>) -> Result<()> {
        let id = self.symbols[self.current_symbol].id;
        let mut at = definition.header;
        let linkage = parse_linkage(&mut at);
        at.skip_words(&IGNORED);
        let class = parse_address_space(&mut at)?;
        at.skip_words(&IGNORED);
        let is_constant = match at.word() {
            "constant" => true,
            "global" => false,
            other => return Err(format!("an LLVM `{other}` is not supported")),
        };
        if matches!(class, StorageClass::Function | StorageClass::Generic) {
            return Err("a variable at program scope must be global or constant".into());
        }
        let mut data_type = self.parse_type(&mut at)?;
        let mut initialiser = None;
        if linkage != Some(LinkageType::Import) && !matches!(at.peek_word(), "undef" | "poison") {
            let value = self.parse_value(&mut at, data_type)?;
            (data_type, initialiser) = (value.ty, Some(value.id));
        }
        let pointer = self.out.ty(Type::Pointer(class));
        self.out.globals.push_parts(
            Op::UntypedVariableKHR,
            &[pointer, id, class as u32, data_type],
            initialiser.as_slice(),
        );

        let name = unescape(definition.name);
        self.out.name(id, &name);
        if let Some(linkage) = linkage {
            self.out.link(id, &name, linkage);
        }
        if is_constant {
            self.out.decorate(id, Decoration::Constant, &[]);
        }
        if let Some(alignment) = at.alignment()? {
            self.out.decorate(id, Decoration::Alignment, &[alignment]);
        }
        Ok(())
    }
}
