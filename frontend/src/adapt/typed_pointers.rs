//! Rewrites the typed pointers of clang 16 as later versions spell them.
//!
//! With opaque pointers, that version cannot tell an image, a sampler or a pipe from a buffer.

const ADDRESS_SPACE: &str = " addrspace(";

pub(super) fn make_opaque(module: &str) -> String {
    let mut text = String::with_capacity(module.len());
    for line in module.lines() {
        rewrite(line, &mut text);
        text.push('\n');
    }
    text
}

fn rewrite(mut line: &str, text: &mut String) {
    let start = text.len();
    while let Some(at) = line.find(['*', '"']) {
        let (before, rest) = line.split_at(at);
        if let Some(inside) = rest.strip_prefix('"') {
            let end = inside.find('"').map_or(line.len(), |end| at + end + 2);
            text.push_str(&line[..end]);
            line = &line[end..];
            continue;
        }
        let is_last = |&at: &usize| before[at..].find(')').is_some_and(|end| at + end + 1 == before.len());
        let (before, space) = before.split_at(before.rfind(ADDRESS_SPACE).filter(is_last).unwrap_or(before.len()));
        text.push_str(before);
        let pointee = start + start_of_last_type(&text[start..]);
        let pointer = handle(&text[pointee..]).unwrap_or_else(|| format!("ptr{space}"));
        text.replace_range(pointee.., &pointer);
        line = &rest[1..];
    }
    text.push_str(line);
}

/// `text` ends with a type, in which the pointers are already opaque.
fn start_of_last_type(mut text: &str) -> usize {
    loop {
        if text.ends_with([']', '}', '>']) {
            return without_brackets(text).len();
        }
        if text.ends_with(')') {
            text = without_brackets(text);
            // These end a pointer and a function, whose first words are still to come.
            if let Some(rest) = text.strip_suffix(" addrspace").or_else(|| text.strip_suffix(' ')) {
                text = rest;
                continue;
            }
        }
        let text = text.strip_suffix('"').and_then(|inside| inside.rsplit_once('"')).map_or(text, |(rest, _)| rest);
        return text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "%_.$-".contains(c)).len();
    }
}

/// Drops the balanced brackets at the end.
fn without_brackets(text: &str) -> &str {
    let (mut depth, mut quoted) = (0, false);
    let start = text.bytes().rposition(|byte| {
        quoted ^= byte == b'"';
        if !quoted {
            depth += i32::from(b")]}>".contains(&byte)) - i32::from(b"([{<".contains(&byte));
        }
        depth == 0
    });
    &text[..start.unwrap_or(0)]
}

/// The type that a pointer to `pointee` stands for, if that is one of OpenCL's own.
fn handle(pointee: &str) -> Option<String> {
    let (name, _) = pointee.strip_prefix("%opencl.")?.rsplit_once("_t")?;
    let operands = match name {
        "sampler" => r#""spirv.Sampler""#.into(),
        "event" => r#""spirv.Event""#.into(),
        "clk_event" => r#""spirv.DeviceEvent""#.into(),
        "queue" => r#""spirv.Queue""#.into(),
        "reserve_id" => r#""spirv.ReserveId""#.into(),
        "pipe_ro" => r#""spirv.Pipe", 0"#.into(),
        "pipe_wo" => r#""spirv.Pipe", 1"#.into(),
        _ => {
            let (shape, access) = name.strip_prefix("image")?.rsplit_once('_')?;
            let dimension = ["1d", "2d", "3d"].iter().position(|start| shape.starts_with(start))?;
            let dimension = if shape.ends_with("buffer") { spirv::Dim::DimBuffer as usize } else { dimension };
            let [depth, array, multisampled] = ["depth", "array", "msaa"].map(|word| u8::from(shape.contains(word)));
            let access = ["ro", "wo", "rw"].iter().position(|known| *known == access)?;
            format!(r#""spirv.Image", void, {dimension}, {depth}, {array}, {multisampled}, 0, 0, {access}"#)
        }
    };
    Some(format!("target({operands})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pointer_loses_its_pointee() {
        let cases = [
            ("load i32 addrspace(1)*, i32 addrspace(1)** %2", "load ptr addrspace(1), ptr %2"),
            ("(i8 addrspace(1)* addrspace(4)* %0, <{ i8*, [2 x <4 x i8>] }>* %1)", "(ptr addrspace(4) %0, ptr %1)"),
            ("{ i32, i8 addrspace(1)* (i8*, ...)*, i8* }", "{ i32, ptr, ptr }"),
            (r#"[2 x { %"a<b*" }]* c"2*3", %"é>"* @"x*""#, r#"ptr c"2*3", ptr @"x*""#),
            ("(%opencl.event_t** %0, %opencl.event_t* %1)", r#"(ptr %0, target("spirv.Event") %1)"#),
            ("%opencl.image2d_array_wo_t addrspace(1)*", r#"target("spirv.Image", void, 1, 0, 1, 0, 0, 0, 1)"#),
        ];
        for (typed, opaque) in cases {
            assert_eq!(make_opaque(typed).trim_end(), opaque);
        }
    }
}
