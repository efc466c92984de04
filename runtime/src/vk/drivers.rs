//! The one table of drivers: which has which quirks, and how it is tuned. `docs/drivers.md` shows it.

use ash::vk::{self, DriverId};
use clinker_translator::Quirk::{self, *};
use clinker_translator::{Quirks, Tuning};

use crate::config;

/// The major and the minor number.
type Version = (u32, u32);

enum Drivers {
    Only(&'static [DriverId]),
    AllBut(DriverId),
}

struct Row {
    drivers: Drivers,
    /// The first version that is shown not to need the workarounds. Until there is one, every version gets them.
    mended_in: Option<Version>,
    quirks: &'static [Quirk],
}

const NVIDIA: DriverId = DriverId::NVIDIA_PROPRIETARY;
const LAVAPIPE: DriverId = DriverId::MESA_LLVMPIPE;
const SWIFTSHADER: DriverId = DriverId::GOOGLE_SWIFTSHADER;
/// It hands shaders to the host's driver, which may be any.
const VENUS: DriverId = DriverId::MESA_VENUS;
const HONEYKRISP: DriverId = DriverId::from_raw(26);
const KOSMICKRISP: DriverId = DriverId::from_raw(28);

/// They share one optimiser.
const MESA: &[DriverId] = &[
    DriverId::IMAGINATION_OPEN_SOURCE_MESA,
    DriverId::INTEL_OPEN_SOURCE_MESA,
    DriverId::MESA_DOZEN,
    DriverId::MESA_NVK,
    DriverId::MESA_PANVK,
    DriverId::MESA_RADV,
    DriverId::MESA_TURNIP,
    DriverId::MESA_V3DV,
    HONEYKRISP,
    KOSMICKRISP,
    LAVAPIPE,
    VENUS,
];

const TABLE: &[Row] = &[
    // Seen in 580.
    Row {
        drivers: Drivers::Only(&[NVIDIA, VENUS]),
        mended_in: None,
        quirks: &[
            NegationInMinMax,
            FloatToUlong,
            ChosenNegativeZero,
            NegatedConversion,
            LongSaturation,
            LongLowestBit,
            LongTruthValue,
            LongTimesSignBit,
            OverflowTestByQuotient,
            OverflowTestByProduct,
            LongMultipleComparison,
            NarrowCarry,
            NarrowSignExtension,
            SignedRotation,
            SubtractedRotation,
            SwappedBytes,
            ShortStore,
            NarrowPopcount,
            NanMagnitude,
            NanSaturation,
            HalfRoundTrip,
            LongQuotient,
            FastMathModes,
            DeepDivergence,
        ],
    },
    Row {
        drivers: Drivers::Only(&[NVIDIA]),
        mended_in: None,
        quirks: &[SlowRoundingMode, SlowLogicOrder, ScatteredLoads, RestingClock],
    },
    // Seen in the optimiser of Mesa 25.0, which Debian 13 has, and some in that of 26.1.
    Row {
        drivers: Drivers::Only(MESA),
        mended_in: Some((26, 2)),
        quirks: &[AddedZero, MagnitudeOfZero, ChosenNegativeZero, FastMathModes],
    },
    // The others are seen in Mesa 26.2.
    Row { drivers: Drivers::Only(MESA), mended_in: None, quirks: &[MinMaxZeroSign, SignBitLogic] },
    // Deep nesting gives wrong results or stops a compiler, and only NVIDIA's driver is known not to nest.
    Row { drivers: Drivers::AllBut(NVIDIA), mended_in: None, quirks: &[NestedExits] },
    // Vulkan allows it, and Mesa's source does it.
    Row { drivers: Drivers::AllBut(NVIDIA), mended_in: None, quirks: &[SilentReset] },
    Row {
        drivers: Drivers::Only(&[LAVAPIPE]),
        mended_in: None,
        quirks: &[
            ZeroOrInfiniteOperand,
            LongThroughDouble,
            HalfRoundTrip,
            ChosenLogic,
            DoubleRounding,
            InactiveLoads,
            NestingLimit,
            SubGroupBarrier,
            LongArrays,
        ],
    },
    Row { drivers: Drivers::Only(&[LAVAPIPE, SWIFTSHADER]), mended_in: None, quirks: &[CoarseFiltering] },
    // Seen in that of Chromium 156.
    Row {
        drivers: Drivers::Only(&[SWIFTSHADER]),
        mended_in: None,
        quirks: &[ValuesAfterLoops, SlowPathSearch, UnsignedToFloat, LogarithmOfZero, UnfoldedConstants, SmallStack],
    },
    Row { drivers: Drivers::Only(&[DriverId::MESA_NVK]), mended_in: None, quirks: &[DoubleMagnitude] },
    // Read in its source: `ir3_get_reg_independent_max_waves`.
    Row { drivers: Drivers::Only(&[DriverId::MESA_TURNIP]), mended_in: None, quirks: &[LargeBarrierGroups] },
];

/// The switches are set by what `tools/drivers` counts. RADV and ANV merge no neighbouring accesses that have indices.
fn tuning_of(driver: DriverId) -> Tuning {
    // AMD's and NVIDIA's GPUs give a work-item up to 256 registers, and a CPU spills cheaply.
    let (many, few) = (Tuning::MANY_REGISTERS, Tuning::FEW_REGISTERS);
    match driver {
        NVIDIA => Tuning { kernel_copy_bytes: 256 << 10, funnel_shifts: 1, crowded_group_items: 256, ..many },
        DriverId::MESA_NVK | LAVAPIPE => many,
        DriverId::MESA_RADV | DriverId::AMD_PROPRIETARY | DriverId::AMD_OPEN_SOURCE => many,
        DriverId::MESA_PANVK => Tuning { indexed_addresses: 1, ..few },
        DriverId::MESA_TURNIP => {
            Tuning { indexed_addresses: 1, computed_bases: 1, expanded_instructions: 1024, free_divisors: 1, ..few }
        }
        HONEYKRISP => Tuning { expanded_instructions: 1024, free_divisors: 1, ..few },
        DriverId::MESA_V3DV => Tuning { expanded_instructions: 1024, computed_ids: 1, ..few },
        _ => few,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Driver {
    id: DriverId,
    version: Version,
}

impl Driver {
    /// Vendors pack `driverVersion` in their own ways.
    pub fn new(id: DriverId, packed: u32) -> Self {
        let version = match id {
            NVIDIA => (packed >> 22, packed >> 14 & 0xFF),
            DriverId::INTEL_PROPRIETARY_WINDOWS => (packed >> 14, packed & 0x3FFF),
            _ => (vk::api_version_major(packed), vk::api_version_minor(packed)),
        };
        Self { id, version }
    }

    pub fn version(self) -> String {
        format!("{}.{}", self.version.0, self.version.1)
    }

    fn quirks_in(self, table: &[Row]) -> Quirks {
        let applies = |row: &&Row| {
            let is_named = match row.drivers {
                Drivers::Only(ids) => ids.contains(&self.id),
                Drivers::AllBut(id) => id != self.id,
            };
            is_named && row.mended_in.is_none_or(|mended| self.version < mended)
        };
        table.iter().filter(applies).flat_map(|row| row.quirks).copied().collect()
    }

    /// With the user's switches.
    pub fn quirks(self) -> Quirks {
        let switch =
            |quirks: Quirks, &(quirk, is_on): &_| if is_on { quirks.with(quirk) } else { quirks.without(quirk) };
        config::get().quirks.iter().fold(self.quirks_in(TABLE), switch)
    }

    /// With the user's budgets.
    pub fn tuning(self) -> Tuning {
        let mut tuning = tuning_of(self.id);
        for (name, budget) in tuning.budgets() {
            *budget = config::get().tuning.iter().rfind(|set| set.0 == name).map_or(*budget, |set| set.1);
        }
        tuning
    }

    /// The most Vulkan queues to open. They come with the device, and on NVIDIA each delays every start by 25 ms.
    pub fn queue_count(self) -> u32 {
        config::get().queues.unwrap_or(if self.id == NVIDIA { 2 } else { 4 })
    }

    /// Whether the system resets a GPU that spends too long on one submission. NVIDIA's driver for Linux preempts.
    pub fn has_watchdog(self) -> bool {
        self.id != NVIDIA || !cfg!(target_os = "linux")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workaround_stays_until_a_version_is_shown_to_be_mended() {
        let table = [Row { drivers: Drivers::Only(&[NVIDIA]), mended_in: Some((590, 10)), quirks: &[NarrowCarry] }];
        let at = |major: u32, minor: u32| Driver::new(NVIDIA, major << 22 | minor << 14);
        let has = [at(470, 0), at(590, 9), at(590, 10), at(600, 0)].map(|one| one.quirks_in(&table).has(NarrowCarry));
        assert_eq!(has, [true, true, false, false]);
        let mesa = |major, minor| Driver::new(DriverId::MESA_V3DV, vk::make_api_version(0, major, minor, 7));
        assert!(mesa(25, 0).quirks_in(TABLE).has(AddedZero) && !mesa(26, 2).quirks_in(TABLE).has(AddedZero));
        assert!(at(1000, 0).quirks_in(TABLE).has(NarrowCarry));
    }

    /// The page has a section for each of these, with the quirks that the sections before it lack.
    #[test]
    fn the_manual_gives_each_driver_its_quirks() {
        let page = include_str!("../../../docs/drivers.md");
        for (driver, sections) in [
            (DriverId::QUALCOMM_PROPRIETARY, &["All but NVIDIA's"][..]),
            (NVIDIA, &["NVIDIA's"]),
            (DriverId::MESA_RADV, &["All but NVIDIA's", "All of Mesa's", "Mesa before 26.2"]),
            (
                LAVAPIPE,
                &["All but NVIDIA's", "All of Mesa's", "Mesa before 26.2", "Lavapipe", "Lavapipe and SwiftShader"],
            ),
            (SWIFTSHADER, &["All but NVIDIA's", "SwiftShader", "Lavapipe and SwiftShader"]),
            (DriverId::MESA_NVK, &["All but NVIDIA's", "All of Mesa's", "Mesa before 26.2", "NVK"]),
            (DriverId::MESA_TURNIP, &["All but NVIDIA's", "All of Mesa's", "Mesa before 26.2", "Turnip"]),
        ] {
            let is_wanted = |text: &&str| sections.iter().any(|section| text.starts_with(&format!("{section}\n")));
            let text: String = page.split("\n### ").filter(is_wanted).collect();
            for quirk in Quirk::all() {
                let line = format!("| `{quirk}` | {} | `{}` |", quirk.fault(), quirk.example().replace('|', "\\|"));
                assert!(page.contains(&line), "the page lacks\n{line}");
                assert_eq!(
                    text.contains(&line),
                    Driver::new(driver, 0).quirks_in(TABLE).has(quirk),
                    "{driver:?} {quirk}"
                );
            }
        }
    }
}
