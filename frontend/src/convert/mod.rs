pub(crate) fn to_spirv(_text: &str) -> Result<Vec<u32>, String> {
    Err("the conversion to SPIR-V is not written yet".into())
}
