//! Program binaries: Kernel SPIR-V in a versioned container, so that they outlive our code generator and move between
//! devices. Every released version must stay readable.
//!
//! Version 1, little-endian:
//!
//! ```text
//! "CLINKER\0"   u32 version   u32 kind (1 object, 2 library, 4 executable)   u32 unit count
//! per unit:     u32 flags (1 mad enable, 2 relaxed, 4 exact divide and sqrt, 8 uniform work-groups, 16 `-g`)
//!               u32 count, then per specialisation constant: u32 id, u64 value
//!               u64 length, then the SPIR-V
//! the 32-byte BLAKE3 hash of all the above
//! ```

use std::sync::Arc;

use clinker_translator::{Error, MathOptions, Module};

const MAGIC: &[u8; 8] = b"CLINKER\0";
const VERSION: u32 = 1;

/// One compiled module with the options that still matter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    pub spirv: Arc<[u8]>,
    pub math: MathOptions,
    pub uniform_work_groups: bool,
    /// Whether it was built with `-g`.
    pub debugging: bool,
    pub specialisations: Vec<(u32, u64)>,
}

impl Unit {
    pub fn plain(spirv: Arc<[u8]>) -> Self {
        Self {
            spirv,
            math: MathOptions::default(),
            uniform_work_groups: false,
            debugging: false,
            specialisations: Vec::new(),
        }
    }

    pub fn read(&self) -> Result<Module, Error> {
        let mut module = Module::new(&self.spirv, self.math)?;
        self.specialisations.iter().for_each(|&(id, value)| module.specialise(id, value));
        Ok(module)
    }
}

/// The values are those of `cl_program_binary_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryKind {
    Object = 1,
    Library = 2,
    Executable = 4,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    pub kind: BinaryKind,
    pub units: Vec<Unit>,
}

impl Binary {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend([VERSION, self.kind as u32, self.units.len() as u32].map(u32::to_le_bytes).as_flattened());
        for Unit { spirv, math, uniform_work_groups, debugging, specialisations } in &self.units {
            let flags = [math.mad_enable, math.relaxed, math.exact_divide_sqrt, *uniform_work_groups, *debugging];
            let flags = flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u32::from(flag));
            bytes.extend([flags, specialisations.len() as u32].map(u32::to_le_bytes).as_flattened());
            for (id, value) in specialisations {
                bytes.extend(id.to_le_bytes().into_iter().chain(value.to_le_bytes()));
            }
            bytes.extend((spirv.len() as u64).to_le_bytes());
            bytes.extend_from_slice(spirv);
        }
        bytes.extend(*blake3::hash(&bytes).as_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, &'static str> {
        let mut reader = Reader(bytes.strip_prefix(MAGIC).ok_or("it is not a Clinker binary")?);
        if reader.word()? != VERSION {
            return Err("it comes from a newer Clinker");
        }
        let (body, checksum) = reader.0.split_last_chunk::<32>().ok_or(DAMAGED)?;
        if blake3::hash(&bytes[..bytes.len() - checksum.len()]) != *checksum {
            return Err(DAMAGED);
        }
        reader.0 = body;
        let kind = reader.word()?;
        let kinds = [BinaryKind::Object, BinaryKind::Library, BinaryKind::Executable];
        let kind = kinds.into_iter().find(|known| *known as u32 == kind).ok_or(DAMAGED)?;
        let units = (0..reader.word()?).map(|_| reader.unit()).collect::<Result<_, _>>()?;
        if reader.0.is_empty() { Ok(Self { kind, units }) } else { Err(DAMAGED) }
    }
}

const DAMAGED: &str = "it is truncated or altered";

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N], &'static str> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(DAMAGED)?;
        self.0 = rest;
        Ok(*taken)
    }

    fn word(&mut self) -> Result<u32, &'static str> {
        self.take().map(u32::from_le_bytes)
    }

    fn long(&mut self) -> Result<u64, &'static str> {
        self.take().map(u64::from_le_bytes)
    }

    fn unit(&mut self) -> Result<Unit, &'static str> {
        let flags = self.word()?;
        let specialisations =
            (0..self.word()?).map(|_| Ok((self.word()?, self.long()?))).collect::<Result<_, &str>>()?;
        let len = usize::try_from(self.long()?).map_err(|_| DAMAGED)?;
        let spirv = self.0.split_off(..len).ok_or(DAMAGED)?.into();
        let mut math = MathOptions::default();
        (math.mad_enable, math.relaxed, math.exact_divide_sqrt) = (flags & 1 != 0, flags & 2 != 0, flags & 4 != 0);
        Ok(Unit { spirv, math, uniform_work_groups: flags & 8 != 0, debugging: flags & 16 != 0, specialisations })
    }
}
