//! The switches for a driver's workarounds and budgets.

use std::collections::BTreeSet;

use crate::harness::*;

#[test]
fn each_switch_changes_the_shader_and_not_the_result() {
    if is_child() {
        return run_child(|| {
            let s = Session::new();
            let program = s.source(
                "kernel void k(global uint *p) {
                     for (int i = 0; i < 4; i++) p[i] = popcount((uchar)(p[i] + 253 + i));
                 }",
            );
            assert_eq!(build(program, ""), CL_SUCCESS);
            let (kernel, buffer) = (create!(clCreateKernel(program, c"k".as_ptr())).unwrap(), s.buffer(&[0u32; 4]));
            set(kernel, 0, &buffer);
            assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
            assert_eq!(s.read::<u32>(buffer), [7, 7, 8, 0]);
        });
    }
    let cache = tempfile::tempdir().unwrap();
    // An entry starts with a checksum that depends on its name.
    let shaders = || -> BTreeSet<_> {
        let entries = cache.path().join("shader").read_dir().unwrap();
        entries.map(|entry| std::fs::read(entry.unwrap().path()).unwrap().split_off(32)).collect()
    };
    let mut counts = Vec::new();
    for (quirks, tuning) in
        [("-all", ""), ("-all, narrow-popcount", ""), ("-all", "unrolled-rounds=0"), ("-all,no-such-quirk", "no=1")]
    {
        let cache = ("CLINKER_CACHE_DIR", cache.path().to_str().unwrap());
        rerun(&[cache, ("CLINKER_QUIRKS", quirks), ("CLINKER_TUNING", tuning)]);
        counts.push(shaders().len());
    }
    assert_eq!(counts[1..], [counts[0] + 1, counts[0] + 2, counts[0] + 2]);
}
