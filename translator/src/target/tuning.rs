//! The budgets and switches of the passes that suit the code to a GPU and its driver. No result depends on them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// The most values that one loop gets ready-made. Each takes a register throughout.
    pub hoisted_values: u32,
    /// The most rounds of a loop that is unrolled unasked.
    pub unrolled_rounds: u32,
    /// The most instructions that it then has. More would crowd the instruction cache, and slow the driver's compiler.
    pub unrolled_instructions: u32,
    /// The most global memory that it then loads. The driver starts all loads at once, each with registers of its own:
    /// on NVIDIA, with four times its budget, a loop fell to a third of the bandwidth.
    pub unrolled_load_bytes: u32,
    /// The most bytes that a kernel copies in place of Vulkan's own command.
    pub kernel_copy_bytes: u32,
    /// The most global loads in one round of a loop that does four rounds at once.
    pub overlapped_loads: u32,
    /// The most that inlining may make of one function, in instructions, before calls share their callees.
    pub inlined_size: u32,
    /// Where calls share their callees: the most that all copies of one function may take for it to be inlined still.
    pub copied_size: u32,
    /// 0 to compile as if any arguments might share memory, for a program that reaches one through another.
    pub separate_arguments: u32,
    /// 1 to reach global memory through a base and a 32-bit index, where that is known not to be negative.
    pub indexed_addresses: u32,
    /// 1 to do so for the other addresses too, from a base that is computed first.
    pub computed_bases: u32,
    /// The most instructions of a loop that Clinker unrolls though the driver could. With 0, no loads are merged either.
    pub expanded_instructions: u32,
    /// 1 to compute a work-item's ids from its place in the work-group.
    pub computed_ids: u32,
    /// 1 to guard a signed division by its divisor alone.
    pub free_divisors: u32,
    /// 1 where the low word of a shifted `long` takes one instruction.
    pub funnel_shifts: u32,
    /// Unless 0, the work-group size that a kernel reports if it needs many registers. A work-group's share is fixed,
    /// so in a larger one each work-item would spill.
    pub crowded_group_items: u32,
}

impl Tuning {
    /// For some 64 registers per work-item, as phones and small boards have.
    pub const FEW_REGISTERS: Self = Self {
        hoisted_values: 8,
        unrolled_instructions: 1024,
        unrolled_load_bytes: 64,
        overlapped_loads: 2,
        ..Self::MANY_REGISTERS
    };

    /// For up to 256 registers per work-item. Measured on NVIDIA.
    pub const MANY_REGISTERS: Self = Self {
        hoisted_values: 32,
        unrolled_rounds: 16,
        unrolled_instructions: 2048,
        unrolled_load_bytes: 256,
        kernel_copy_bytes: 0,
        overlapped_loads: 4,
        inlined_size: 1 << 20,
        copied_size: 2048,
        separate_arguments: 1,
        indexed_addresses: 0,
        computed_bases: 0,
        expanded_instructions: 0,
        computed_ids: 0,
        free_divisors: 0,
        funnel_shifts: 0,
        crowded_group_items: 0,
    };

    /// Each budget with the name under which users set it.
    pub fn budgets(&mut self) -> [(&'static str, &mut u32); 16] {
        [
            ("hoisted-values", &mut self.hoisted_values),
            ("unrolled-rounds", &mut self.unrolled_rounds),
            ("unrolled-instructions", &mut self.unrolled_instructions),
            ("unrolled-load-bytes", &mut self.unrolled_load_bytes),
            ("kernel-copy-bytes", &mut self.kernel_copy_bytes),
            ("overlapped-loads", &mut self.overlapped_loads),
            ("inlined-size", &mut self.inlined_size),
            ("copied-size", &mut self.copied_size),
            ("separate-arguments", &mut self.separate_arguments),
            ("indexed-addresses", &mut self.indexed_addresses),
            ("computed-bases", &mut self.computed_bases),
            ("expanded-instructions", &mut self.expanded_instructions),
            ("computed-ids", &mut self.computed_ids),
            ("free-divisors", &mut self.free_divisors),
            ("funnel-shifts", &mut self.funnel_shifts),
            ("crowded-group-items", &mut self.crowded_group_items),
        ]
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self::FEW_REGISTERS
    }
}
