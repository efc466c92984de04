//! Names the formats of a finished shader's storage images, for devices that cannot access them without one.

use clinker_assembler::Section;
use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, ImageFormat, Op};

use crate::abi::Shader;

const HEADER_WORDS: usize = 5;
/// The word of the header that exceeds every id.
const BOUND: usize = 3;

impl Shader {
    /// The same shader for images of these formats. Each storage image's binding has one.
    pub fn with_formats(&self, format_of: impl Fn(u32) -> Option<ImageFormat>) -> Self {
        let (header, mut rest) = self.words.split_at(HEADER_WORDS);
        let mut namer = Namer { next_id: header[BOUND], ..Namer::default() };
        while let Some(&first) = rest.first() {
            let instruction;
            (instruction, rest) = rest.split_at((first >> 16) as usize);
            namer.copy(Op::from_u32(first & 0xffff).expect("we wrote it"), &instruction[1..], &format_of);
        }
        let mut words = [header, &namer.output.words].concat();
        words[BOUND] = namer.next_id;
        Self { words, ..self.clone() }
    }
}

#[derive(Default)]
struct Namer<'a> {
    output: Section,
    next_id: u32,
    /// The declaration of each type, from its id on.
    types: FxHashMap<u32, (Op, &'a [u32])>,
    /// By variable.
    formats: FxHashMap<u32, ImageFormat>,
    contents: FxHashMap<u32, u32>,
    /// The image type that stands for one without a format, and the pointer to it.
    named: FxHashMap<(u32, ImageFormat), [u32; 2]>,
}

impl<'a> Namer<'a> {
    fn copy(&mut self, op: Op, operands: &'a [u32], format_of: impl Fn(u32) -> Option<ImageFormat>) {
        const UNNAMED: [u32; 2] =
            [Capability::StorageImageReadWithoutFormat as u32, Capability::StorageImageWriteWithoutFormat as u32];
        match (op, operands) {
            (Op::Capability, [capability]) if UNNAMED.contains(capability) => {
                return self.output.push(op, &[Capability::StorageImageExtendedFormats as u32]);
            }
            (Op::Decorate, &[variable, decoration, binding]) if decoration == Decoration::Binding as u32 => {
                self.formats.extend(format_of(binding).map(|format| (variable, format)));
            }
            (Op::TypeFloat | Op::TypeInt | Op::TypeImage | Op::TypePointer, &[id, ..]) => {
                self.types.insert(id, (op, operands));
            }
            (Op::Variable, &[pointer, variable, class]) if self.formats.contains_key(&variable) => {
                let [image, pointer] = self.name(self.types[&pointer].1[2], class, self.formats[&variable]);
                self.contents.insert(variable, image);
                return self.output.push(op, &[pointer, variable, class]);
            }
            (Op::Load, &[_, id, variable]) if self.contents.contains_key(&variable) => {
                return self.output.push(op, &[self.contents[&variable], id, variable]);
            }
            _ => {}
        }
        self.output.push(op, operands);
    }

    fn name(&mut self, unnamed: u32, class: u32, format: ImageFormat) -> [u32; 2] {
        let operands = self.types[&unnamed].1;
        let format = self.suited_to(operands[1], format);
        *self.named.entry((unnamed, format)).or_insert_with(|| {
            let [image, pointer] = [self.next_id, self.next_id + 1];
            self.next_id += 2;
            self.output.push(Op::TypeImage, &[&[image], &operands[1..7], &[format as u32]].concat());
            self.output.push(Op::TypePointer, &[pointer, class, image]);
            [image, pointer]
        })
    }

    /// A kernel may choose at run time between writing floats and integers. The way not taken must still be valid.
    fn suited_to(&self, channel: u32, format: ImageFormat) -> ImageFormat {
        use ImageFormat::*;
        const SIGNED: [ImageFormat; 9] = [R32i, Rg32i, Rgba32i, R16i, Rg16i, Rgba16i, R8i, Rg8i, Rgba8i];
        const UNSIGNED: [ImageFormat; 9] = [R32ui, Rg32ui, Rgba32ui, R16ui, Rg16ui, Rgba16ui, R8ui, Rg8ui, Rgba8ui];
        // The wrong sign is undefined too, but programs get away with it, so it keeps the texel's layout.
        let layout = [SIGNED, UNSIGNED].iter().find_map(|names| names.iter().position(|&name| name == format));
        match self.types[&channel] {
            (Op::TypeFloat, _) => layout.map_or(format, |_| R32f),
            (_, [_, _, 1]) => SIGNED[layout.unwrap_or(0)],
            _ => UNSIGNED[layout.unwrap_or(0)],
        }
    }
}
