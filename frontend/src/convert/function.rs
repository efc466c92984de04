//! Functions: their signatures, and the dispatch of each line of a body.

use clinker_assembler::Section;
use spirv::{Decoration, FunctionControl, FunctionParameterAttribute, LinkageType, Op, StorageClass};

use super::call::is_lowered;
use super::cursor::{Cursor, unescape};
use super::kernel::Kernel;
use super::text::Definition;
use super::types::Type;
use super::{Converter, Id, Result, parse_linkage};

/// A parameter or an argument, up to its name or value.
pub(super) struct Parameter {
    pub ty: Id,
    /// The typed pointer that stands for `ty` in the signature, if the pointee is passed by value.
    pub by_value: Option<Id>,
    no_alias: bool,
    /// It points to where the result goes.
    pub is_result: bool,
    pub alignment: Option<u32>,
}

/// Attributes of parameters and results that mean nothing to the translator.
fn is_ignored_attribute(word: &str) -> bool {
    const WORDS: &str = "noundef signext zeroext nofpclass sret writable dead_on_unwind dead_on_return captures \
        readonly writeonly readnone immarg nonnull dereferenceable dereferenceable_or_null returned range \
        initializes elementtype inreg nofree nocapture noext";
    word.starts_with(|c: char| c.is_ascii_lowercase()) && WORDS.split(' ').any(|known| known == word)
}

impl<'a> Converter<'a> {
    /// Skips the calling convention, flags and attributes before a result type, and reads that.
    pub(super) fn parse_result_type(&mut self, at: &mut Cursor<'a>) -> Result<Id> {
        loop {
            match at.peek_word() {
                "" | "void" | "ptr" | "half" | "float" | "double" | "target" => return self.parse_type(at),
                word if word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok()) => {
                    return self.parse_type(at);
                }
                _ => {
                    at.word();
                    at.skip_parentheses();
                }
            }
        }
    }

    pub(super) fn parse_parameter(&mut self, at: &mut Cursor<'a>) -> Result<Parameter> {
        let mut parameter =
            Parameter { ty: self.parse_type(at)?, by_value: None, no_alias: false, is_result: false, alignment: None };
        loop {
            if at.eat_word("noalias") {
                parameter.no_alias = true;
            } else if at.eat_word("align") {
                parameter.alignment = Some(at.number()? as u32);
            } else if at.eat("byval(") {
                let pointee = self.parse_type(at)?;
                at.expect(")")?;
                parameter.by_value = Some(self.out.ty(Type::ByValue(pointee)));
            } else if is_ignored_attribute(at.peek_word()) {
                parameter.is_result |= at.word() == "sret";
                at.skip_parentheses();
            } else {
                return Ok(parameter);
            }
        }
    }

    /// Converts a definition or a declaration, and returns what an entry point needs if it defines a kernel.
    pub(super) fn convert_function(&mut self, definition: &Definition<'a>) -> Result<Option<Kernel<'a>>> {
        if definition.body.is_none() && is_lowered(definition.name) {
            return Ok(None);
        }
        let id = self.symbols[self.current_symbol].id;
        self.locals = Default::default();
        let mut at = definition.header;
        let mut linkage = parse_linkage(&mut at);
        let is_kernel = at.rest().split('@').next().is_some_and(|prefix| prefix.contains("spir_kernel "));
        let result = self.parse_result_type(&mut at)?;
        at.name("@")?;
        at.expect("(")?;

        let mut signature = vec![result];
        let mut parameter_ids = Vec::new();
        let mut parameters = Section::default();
        let entry = self.out.id();
        self.body.start_block(entry);
        while at.list_continues(")")? {
            if at.eat("...") {
                return Err("only printf may take a variable number of arguments".into());
            }
            let parameter = self.parse_parameter(&mut at)?;
            let value = if at.peek() == b'%' { self.local(at.name("%")?) } else { self.out.id() };
            let id = self.declare_parameter(&parameter, value);
            let ty = parameter.by_value.unwrap_or(parameter.ty);
            parameters.push(Op::FunctionParameter, &[ty, id]);
            signature.push(ty);
            parameter_ids.push(id);
        }

        let mut code = Section::default();
        let signature = self.out.ty(Type::Other(Op::TypeFunction, signature));
        let mut control = FunctionControl::NONE;
        control.set(FunctionControl::DONT_INLINE, self.text.has_attribute(at, "noinline"));
        code.push(Op::Function, &[result, id, control.bits(), signature]);
        code.append(&parameters);
        if let Some(lines) = &definition.body {
            self.convert_lines(lines)?;
            // The entry block has no label: it takes the number after the parameters', under which phis name it.
            let entry = self.locals.get(parameter_ids.len().to_string().as_str()).copied().unwrap_or(entry);
            self.body.write(entry, &mut self.out, &mut code);
            let is_inline = ["inlinehint", "alwaysinline"].iter().any(|word| self.text.has_attribute(at, word));
            if is_inline && linkage == Some(LinkageType::Export) {
                linkage = Some(LinkageType::LinkOnceODR);
            }
        } else {
            linkage = Some(LinkageType::Import);
        }
        self.body = Default::default();
        code.push(Op::FunctionEnd, &[]);

        let name = unescape(definition.name);
        if definition.body.is_some() {
            self.out.definitions.append(&code);
            self.out.name(id, &name);
            if self.text.constructors.contains(&definition.name) {
                return Ok(None);
            }
            if is_kernel {
                return Ok(Some(Kernel { symbol: self.current_symbol, parameters: parameter_ids, attachments: at }));
            }
        } else {
            self.out.declarations.append(&code);
        }
        if let Some(linkage) = linkage {
            self.out.link(id, &name, linkage);
        }
        Ok(None)
    }

    /// Decorates the parameter that the body knows as `value`, and returns the id that the signature gives it.
    fn declare_parameter(&mut self, parameter: &Parameter, value: Id) -> Id {
        let mut id = value;
        if parameter.by_value.is_some() {
            id = self.out.id();
            self.out.decorate(id, Decoration::FuncParamAttr, &[FunctionParameterAttribute::ByVal as u32]);
            let untyped = self.out.ty(Type::Pointer(StorageClass::Function));
            self.private_pointer(value, |this, pointer| this.define(Op::Bitcast, untyped, pointer, &[id]));
        }
        if parameter.no_alias {
            self.out.decorate(id, Decoration::FuncParamAttr, &[FunctionParameterAttribute::NoAlias as u32]);
        }
        if let Some(alignment) = parameter.alignment {
            self.out.decorate(id, Decoration::Alignment, &[alignment]);
        }
        id
    }

    fn convert_lines(&mut self, lines: &[&'a str]) -> Result<()> {
        let mut lines = lines.iter().copied();
        while let Some(line) = lines.next() {
            let mut at = Cursor::new(line);
            if matches!(at.peek(), 0 | b';' | b'#') {
                continue;
            }
            if !line.starts_with(' ') {
                let label = self.local(at.name("")?);
                self.body.start_block(label);
                continue;
            }
            let mut result = 0;
            if at.peek() == b'%' {
                result = self.local(at.name("%")?);
                at.expect("=")?;
            }
            match at.word() {
                "callbr" => Err("`asm goto` is not supported".into()),
                "load" => self.convert_load(&mut at, result),
                "store" => self.convert_store(&mut at),
                "alloca" => self.convert_alloca(&mut at, result),
                "getelementptr" => self.convert_address(&mut at, result),
                "atomicrmw" => self.convert_read_modify_write(&mut at, result),
                "cmpxchg" => self.convert_compare_exchange(&mut at, result),
                "fence" => self.convert_fence(&mut at),
                "call" | "tail" | "notail" => self.convert_call(&mut at, result),
                "br" => self.convert_branch(&mut at),
                "switch" => self.convert_switch(&mut at, &mut lines),
                "phi" => self.convert_phi(&mut at, result),
                "ret" => self.convert_return(&mut at),
                "unreachable" => {
                    self.body.end_block(Op::Unreachable, Vec::new(), Vec::new());
                    Ok(())
                }
                name => self.convert_operation(name, &mut at, result),
            }?;
        }
        Ok(())
    }

    /// Appends an instruction whose result LLVM has named.
    pub(super) fn define(&mut self, op: Op, ty: Id, result: Id, operands: &[u32]) {
        self.body.push(op, &[ty, result], operands);
    }

    /// Appends an instruction with a new result.
    pub(super) fn temporary(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let result = self.out.id();
        self.define(op, ty, result, operands);
        result
    }
}
