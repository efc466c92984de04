//! Each workaround changes the shader of its example, and only for a driver that has the quirk.

use super::module;
use crate::abi::{Launch, SystemValue};
use crate::{Features, FloatControls, Program, Quirk, Target};

/// The runtime works around these, and its tests cover them.
const IN_THE_RUNTIME: [Quirk; 4] =
    [Quirk::RestingClock, Quirk::SilentReset, Quirk::CoarseFiltering, Quirk::LargeBarrierGroups];
/// No shader avoids these.
const REFUSED: [Quirk; 2] = [Quirk::LongArrays, Quirk::SmallStack];

fn source(example: &str) -> String {
    let returns: String = (0..100).map(|at| format!("if (i == p[{at}]) {{ p[{at}] = j; return; }} ")).collect();
    let nest = (0..20).fold(String::new(), |inside, at| format!("if (p[{at}] > i) {{ p[i] = j; {inside} p[j] = i; }}"));
    format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        #define EARLY_RETURNS(n) ({{ {returns} 0; }})
        #define NESTED_IFS(n) ({{ {nest} 0; }})
        #define UNROLLED_SEARCH(n) ({{ _Pragma(\"unroll\") for (j = 0; j < n; j++) if (p[j] == i) break; j; }})
        #define SUM_OF_INT16(n) ({{ int16 s = 0; for (j = 0; j < n; j++) s += ((global int16 *)p)[i * j]; int8 h = s.lo + s.hi; any(h == 1); }})
        kernel void k(global void *out, global int *p, int i, int j, uint u, uint v, ulong x, ulong y, float f, double d) {{
            __auto_type result = {example};
            *(global __typeof__(result + 0) *)out = result;
            if (sizeof result == 2) ((global short *)out)[4] = result;
        }}"
    )
}

#[test]
fn each_workaround_changes_its_example_and_no_other_driver_pays() {
    let controls = FloatControls { preserve_specials: true, round_to_nearest: true, ..FloatControls::default() };
    let features = Features {
        half: Some(controls),
        single: controls,
        double: Some(controls),
        float_controls2: true,
        extended_keeps_specials: true,
        orders_denormals: true,
        storage16: true,
        int64: true,
        sub_group_size: Some(8),
        ..Features::default()
    };
    let mut idle = Vec::new();
    for quirk in Quirk::all().filter(|quirk| !IN_THE_RUNTIME.contains(quirk)) {
        let modules = [module(quirk.example(), &source(quirk.example()), "-w")];
        let [plain, mended] = [None, Some(quirk)].map(|quirk| {
            let target =
                Target { features: features.clone(), quirks: quirk.into_iter().collect(), ..Target::default() };
            Program::link(&modules, &target).unwrap().translate(0, Launch::Plain).unwrap()
        });
        assert!(!plain.system_values.iter().any(|value| value.0 == SystemValue::Zero), "{quirk} is always on");
        if REFUSED.contains(&quirk) {
            assert!(plain.stack_excess.is_none() && mended.stack_excess.is_some(), "{quirk}");
        } else if plain.words == mended.words {
            idle.push(quirk);
        }
    }
    assert_eq!(idle, []);
}
